// AdaptiveBandit's parts, each on its own, for the tests.
#include <tuple>

#include "neuralbandit/adaptive/change_detector.hpp"
#include "neuralbandit/adaptive/explorer.hpp"
#include "neuralbandit/adaptive/forecaster.hpp"
#include "probes.hpp"

namespace neuralbandit {
namespace adaptive {

namespace {

using Values = std::vector<float>;
using Pairs = std::vector<std::pair<int, float>>;

void check_index(int index, std::size_t count) {
    if (static_cast<std::size_t>(index) >= count) reject("there is no number ", index);
}

int checked_width(const Values& vector, int step = kWidthStep) {
    if (vector.empty() || vector.size() % step != 0) reject("a width must be a multiple of ", step);
    return static_cast<int>(vector.size());
}

void append_row(const Pairs& pairs, int width, SparseBatch& batch) {
    RowWriter row = batch.open_row(static_cast<int>(pairs.size()));
    for (const auto& [index, value] : pairs) {
        check_index(index, width);
        row.add(index, value);
    }
    batch.close_row(row);
}

void bind_kernels(py::module_& parts) {
    parts.def("dot_rows",
              [](const std::vector<int>& rows, const Values& matrix, const Values& vector) {
                  const int width = checked_width(vector);
                  for (const int row : rows) check_index(row, matrix.size() / width);
                  Values products(rows.size());
                  dot_rows(rows, matrix.data(), width, width, vector.data(), products.data());
                  return products;
              });
    parts.def("sum_and_dot_rows",
              [](const Pairs& pairs, const Values& matrix, const Values& vector) {
                  const int width = checked_width(vector, kFusedWidthStep);
                  SparseBatch rows;
                  append_row(pairs, static_cast<int>(matrix.size()) / width, rows);
                  Values sums(width);
                  Values products(pairs.size());
                  Values scratch(pairs.size() * kLanes);
                  sum_and_dot_rows(rows.row(0), matrix.data(), width, vector.data(), sums.data(),
                                   products.data(), scratch.data());
                  return std::pair(sums, products);
              });
    parts.def("list_positive", [](const Values& values) {
        std::vector<int> indices(checked_width(values));
        Values positive(values.size());
        const RowWriter end =
            list_positive(values.data(), checked_width(values), {indices.data(), positive.data()});
        indices.resize(end.indices - indices.data());
        positive.resize(indices.size());
        return std::pair(indices, positive);
    });
}

}  // namespace

// A network with one batch to feed it.
class NetworkProbe {
public:
    // Context, description, arm, reward, offset, weight, and whether it trains the former heads.
    using Example = std::tuple<Pairs, Pairs, int, float, float, float, bool>;

    NetworkProbe(int n_inputs, int n_arms, const std::vector<Example>& examples,
                 float exclusive_share)
        : network_(0) {
        network_.widen();
        for (int arm = 0; arm < n_arms; ++arm) {
            network_.add_arm();
            network_.start_arm(arm);
        }
        for (int input = 0; input < n_inputs; ++input) {
            network_.start_input(Network::kFirst, input, true);
            network_.start_input(Network::kDescription, input, true);
        }
        batch_.exclusive_share = exclusive_share;
        for (const auto& [context, description, arm, reward, offset, weight, former] : examples) {
            check_index(arm, n_arms);
            append_row(context, n_inputs, batch_.contexts);
            append_row(description, n_inputs, batch_.descriptions);
            batch_.targets.push_back({arm, {reward, 1}, offset, weight, former});
        }
    }

    void train(float rate, float decay) { network_.train(batch_, {rate, decay}); }
    py::array_t<double> gradient(int layer) {
        Network& n = network_;
        n.backpropagate(batch_);
        n.layers_[Network::kSecond].for_each_gradient(
            n.work_.active, n.second_deltas_.data(),
            {n.first_deltas_.data(), n.layer(Network::kFirst).width()},
            [](int /*row*/, const float* /*gradient*/) {});
        const SparseBatch* sparse[] = {&batch_.contexts, &n.work_.active, &n.errors_,
                                       &batch_.descriptions};
        const Floats* dense[] = {&n.first_deltas_, &n.second_deltas_, &n.hidden_,
                                 &n.description_deltas_};
        Layer& found = n.layers_[name_of(layer)];
        const std::size_t width = found.width();
        Values whole(found.rows() * width);
        found.for_each_gradient(*sparse[layer], dense[layer]->data(), {},
                                [&](int row, const float* gradient) {
                                    std::copy_n(gradient, width, &whole[row * width]);
                                });
        return matrix(layer, whole.data());
    }
    py::array_t<double> weights(int layer) const {
        return matrix(layer, network_.layer(name_of(layer)).weights());
    }

private:
    static Network::LayerName name_of(int layer) {
        check_index(layer, Network::kDescription + 1);
        return static_cast<Network::LayerName>(layer);
    }
    py::array_t<double> matrix(int layer, const float* values) const {
        const Layer& found = network_.layer(name_of(layer));
        py::array_t<double> result({found.rows(), found.width()});
        std::copy_n(values, result.size(), result.mutable_data());
        return result;
    }

    Network network_;
    Batch batch_;
};

namespace {

// Takes dense contexts, and plain arms.
class ForecasterProbe {
public:
    ForecasterProbe(int n_features, int n_arms)
        : forecaster_(n_features, 0), n_features_(n_features) {
        for (int arm = 0; arm < n_arms; ++arm) {
            forecaster_.add_arm();
            arms_.push_back({arm, {}, 0});
        }
    }

    void learn(const std::vector<double>& x, int arm, double reward, int position, double exposure,
               std::int64_t number) {
        check_index(arm, arms_.size());
        check_index(position, kMaxSlots);
        forecaster_.learn(work_,
                          {context_of(x), {}, arm, position, 1, {reward, exposure}, number, {}});
    }

    std::pair<Values, Values> forecast(const std::vector<double>& x) {
        Forecasts found;
        forecaster_.forecast(work_, {context_of(x), arms_}, found);
        return {{found.log_odds.data(), found.log_odds.data() + found.size},
                {found.deviations.data(), found.deviations.data() + found.size}};
    }

    std::vector<double> scores(const std::vector<double>& x) {
        Forecasts found;
        forecaster_.forecast(work_, {context_of(x), arms_}, found);
        std::vector<double> scores(found.size);
        for (int arm = 0; arm < found.size; ++arm)
            scores[arm] = forecaster_.expected_reward(found, arm);
        return scores;
    }
    py::bytes state_without(std::int64_t erased) {
        forecaster_.erase_rounds([&](std::int64_t number) { return number == erased; });
        Archive archive = Archive::for_saving();
        forecaster_.transfer(archive, kUnitRewardVersion + 1);
        return archive.bytes();
    }

    void react(int arm) {
        check_index(arm + 1, arms_.size() + 1);
        forecaster_.react(work_, {arm, 0, 0});
    }
    void undo() { forecaster_.undo(work_); }

private:
    Context context_of(const std::vector<double>& x) {
        indices_.clear();
        values_.clear();
        for (int i = 0; i < n_features_; ++i) {
            if (x.at(i) == 0) continue;
            indices_.push_back(i);
            values_.push_back(x[i]);
        }
        return {static_cast<int>(indices_.size()), indices_.data(), nullptr, values_.data()};
    }

    Forecaster forecaster_;
    Workspace work_;
    int n_features_;
    std::vector<Candidate> arms_;
    std::vector<int> indices_;
    std::vector<double> values_;
};

// The weights of one arm under a fixed prior, which all features are weighed jointly in.
class JointProbe {
public:
    JointProbe(const Values& means, const Values& variances) {
        check_index(static_cast<int>(means.size()) - 1, kMaxJoint);
        prior_.size = static_cast<int>(means.size());
        prior_.variances.fill(1);
        std::copy(means.begin(), means.end(), prior_.means.begin());
        for (int j = 0; j < prior_.size; ++j) prior_.variances[j] = variances.at(j);
    }

    std::pair<double, double> forecast(const Pairs& x) {
        SparseBatch rows;
        append_row(x, prior_.size, rows);
        inputs_.set(rows.row(0), prior_);
        const Belief belief = weights_.forecast(inputs_, prior_);
        return {belief.mean, belief.variance};
    }
    void learn_normal(const Pairs& x, double target, double precision) {
        const auto [mean, variance] = forecast(x);
        weights_.learn(inputs_, prior_, {mean, variance},
                       {precision, precision * (target - mean), variance});
    }
    void learn_click(const Pairs& x, double successes, double trials) {
        const auto [mean, variance] = forecast(x);
        weights_.learn(inputs_, prior_, {mean, variance},
                       observe_log_odds({mean, variance}, {successes, trials}));
    }
    void refit() {
        Square covariance;
        weights_.refit(prior_, 0, covariance);
    }

private:
    JointPrior prior_;
    JointWeights weights_;
    JointInputs inputs_;
};

// A feature's prior, from each arm's estimate of its weight and the precision of that.
std::pair<double, double> fit_prior(const std::vector<std::pair<float, float>>& arms) {
    Evidence evidence;
    for (const auto& [estimate, precision] : arms) evidence.add({precision, precision * estimate});
    const PriorFamily::Prior prior = PriorFamily({}, std::nullopt).fit(evidence);
    return {prior.mean, prior.variance};
}

// The rows of `offer` are log odds, their deviations, penalties and shares.
std::vector<double> explore(const std::array<Values, 4>& offer, double pending, double even,
                            const std::vector<int>& taken) {
    const std::size_t size = offer[0].size();
    const auto column = [&](int row) {
        if (offer[row].size() != size || taken.size() >= size) reject("the lengths do not agree");
        Floats values(offer[row].begin(), offer[row].end());
        values.resize(padded(static_cast<int>(size)), 1);
        return values;
    };
    const Forecasts forecasts{static_cast<int>(size), column(0), column(1), {}, {}, 1};
    const Circumstances circumstances{pending, 0, even, column(2), column(3)};
    Explorer explorer;
    explorer.set_offer(forecasts, circumstances);
    for (const int candidate : taken) {
        check_index(candidate, size);
        explorer.take(candidate);
    }
    const double* probabilities = explorer.probabilities();
    return {probabilities, probabilities + size};
}

class DetectorProbe {
public:
    explicit DetectorProbe(int n_arms) : n_arms_(n_arms) {
        for (int arm = 0; arm < n_arms; ++arm) detector_.add_arm();
    }

    // Returns the alarm's arm, and how many rounds ago it puts the change.
    std::optional<std::pair<int, std::int64_t>> observe(int arm, double probability, double reward,
                                                        double log_odds, double edge, double level,
                                                        std::optional<double> former_log_odds) {
        check_index(arm, n_arms_);
        const auto alarm = detector_.observe(
            {arm, probability, {reward, 1}, 1, 1, log_odds, edge, level, 0, former_log_odds});
        if (!alarm) return std::nullopt;
        return std::pair(alarm->arm, alarm->rounds_ago);
    }
    double probing(int arm) const {
        check_index(arm, n_arms_);
        const Candidate candidate{arm, {}, 0};
        float share = 0;
        const double even = detector_.find_probing({&candidate, 1}, 0, &share);
        return share + even / n_arms_;
    }
    bool regrets_alarm() const { return detector_.regrets_alarm(); }

private:
    ChangeDetector detector_;
    int n_arms_;
};

void bind_parts(py::module_ parts) {
    bind_kernels(parts);
    py::class_<NetworkProbe>(parts, "Network")
        .def(py::init<int, int, const std::vector<NetworkProbe::Example>&, float>())
        .def("train", &NetworkProbe::train)
        .def("gradient", &NetworkProbe::gradient)
        .def("weights", &NetworkProbe::weights);
    py::class_<ForecasterProbe>(parts, "Forecaster")
        .def(py::init<int, int>())
        .def("learn", &ForecasterProbe::learn)
        .def("forecast", &ForecasterProbe::forecast)
        .def("scores", &ForecasterProbe::scores)
        .def("state_without", &ForecasterProbe::state_without)
        .def("react", &ForecasterProbe::react)
        .def("undo", &ForecasterProbe::undo);
    py::class_<JointProbe>(parts, "JointWeights")
        .def(py::init<const Values&, const Values&>())
        .def("forecast", &JointProbe::forecast)
        .def("learn_normal", &JointProbe::learn_normal)
        .def("learn_click", &JointProbe::learn_click)
        .def("refit", &JointProbe::refit);
    parts.def("fit_prior", &fit_prior);
    parts.def("explore", &explore);
    py::class_<DetectorProbe>(parts, "ChangeDetector")
        .def(py::init<int>())
        .def("observe", &DetectorProbe::observe)
        .def("probing", &DetectorProbe::probing)
        .def("regrets_alarm", &DetectorProbe::regrets_alarm);
}

}  // namespace

}  // namespace adaptive

void bind_adaptive(py::module_& module) { adaptive::bind_parts(module.def_submodule("adaptive")); }

}  // namespace neuralbandit
