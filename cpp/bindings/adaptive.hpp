// AdaptiveBandit's private switches, and its network and kernels for the tests and benchmarks.
#pragma once

#include <tuple>

#include "bindings/conversions.hpp"
#include "neuralbandit/adaptive/network.hpp"
#include "neuralbandit/adaptive/options.hpp"
#include "neuralbandit/base/denormals.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

inline void bind_options(py::module_& module) {
    py::class_<AdaptiveOptions>(module, "AdaptiveOptions")
        .def(py::init<>())
        .def_readwrite("first_width", &AdaptiveOptions::first_width)
        .def_readwrite("second_width", &AdaptiveOptions::second_width)
        .def_readwrite("network", &AdaptiveOptions::network)
        .def_readwrite("linear", &AdaptiveOptions::linear)
        .def_readwrite("exclusive_head", &AdaptiveOptions::exclusive_head)
        .def_readwrite("caution", &AdaptiveOptions::caution)
        .def_readwrite("knots", &AdaptiveOptions::knots)
        .def_readwrite("averaging", &AdaptiveOptions::averaging)
        .def_readwrite("streaks", &AdaptiveOptions::streaks)
        .def_readwrite("optimism", &AdaptiveOptions::optimism)
        .def_readwrite("neglect", &AdaptiveOptions::neglect)
        .def_readwrite("detector", &AdaptiveOptions::detector)
        .def_readwrite("former_heads", &AdaptiveOptions::former_heads);
}

using Pairs = std::vector<std::pair<int, float>>;

inline std::vector<Entry> to_entries(const Pairs& pairs, std::size_t rows) {
    std::vector<Entry> entries;
    for (const auto& [index, value] : pairs) {
        if (static_cast<std::size_t>(index) >= rows) reject("there is no row ", index);
        entries.push_back({index, value});
    }
    return entries;
}

inline void bind_row_kernels(py::module_& kernels) {
    using Values = std::vector<float>;
    kernels.def("combine_rows", [](const Pairs& pairs, const Values& matrix, int width) {
        Values sum(checked_width(width));
        combine_rows(to_entries(pairs, matrix.size() / width), matrix.data(), width, sum.data());
        return sum;
    });
    kernels.def("dot_rows", [](const Pairs& pairs, const Values& matrix, const Values& vector) {
        const int width = checked_width(static_cast<int>(vector.size()));
        Values products(pairs.size());
        dot_rows(to_entries(pairs, matrix.size() / width), matrix.data(), width, vector.data(),
                 products.data());
        return products;
    });
    kernels.def("list_positive", [](const Values& values) {
        const int width = checked_width(static_cast<int>(values.size()));
        std::vector<Entry> list(width);
        list.resize(list_positive(values.data(), width, list.data()) - list.data());
        Pairs pairs;
        for (const Entry entry : list) pairs.emplace_back(entry.index, entry.value);
        return pairs;
    });
}

// A network on its own, with the batches to feed it.
class NetworkProbe {
public:
    using Example = std::tuple<Pairs, int, float, bool>;  // inputs, arm, reward, former

    NetworkProbe(int n_inputs, int n_arms, const AdaptiveOptions& options)
        : network_(options.first_width, options.second_width, 0), n_arms_(n_arms) {
        for (int arm = 0; arm < n_arms; ++arm) {
            network_.add_arm();
            network_.start_arm(arm);
        }
        for (int input = 0; input < n_inputs; ++input) network_.add_input(true);
    }

    void add_batch(const std::vector<Example>& examples, float exclusive_share) {
        Batch batch;
        batch.exclusive_share = exclusive_share;
        for (const auto& [pairs, arm, reward, former] : examples) {
            if (arm < 0 || arm >= n_arms_) reject("there is no arm ", arm);
            const std::vector<Entry> inputs = to_entries(pairs, network_.n_inputs());
            Entry* row = batch.inputs.open_row(static_cast<int>(inputs.size()));
            batch.inputs.close_row(std::copy(inputs.begin(), inputs.end(), row));
            batch.targets.push_back({arm, reward, former});
        }
        batches_.push_back(std::move(batch));
    }

    // A step on each batch in turn.
    void train(float rate, float decay) {
        const FlushDenormals flush;
        for (const Batch& batch : batches_) network_.train(batch, {rate, decay});
    }

    std::vector<float> gradient(int batch, int layer) {
        return network_.gradient(batches_.at(batch), name_of(layer));
    }

    std::vector<float> weights(int layer) const {
        const Layer& found = network_.layer(name_of(layer));
        return {found.weights(), found.weights() + found.rows() * found.width()};
    }

private:
    static Network::LayerName name_of(int layer) {
        if (layer < 0 || layer > Network::kHeads) reject("there is no layer ", layer);
        return static_cast<Network::LayerName>(layer);
    }

    Network network_;
    int n_arms_;
    std::vector<Batch> batches_;
};

inline void bind_parts(py::module_ parts) {
    bind_row_kernels(parts);
    py::class_<NetworkProbe>(parts, "Network")
        .def(py::init<int, int, const AdaptiveOptions&>())
        .def("add_batch", &NetworkProbe::add_batch)
        .def("train", &NetworkProbe::train)
        .def("gradient", &NetworkProbe::gradient)
        .def("weights", &NetworkProbe::weights);
}

}  // namespace adaptive
NEURALBANDIT_END
