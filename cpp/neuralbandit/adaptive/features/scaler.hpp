// Turns raw contexts, or raw descriptions, into the models' inputs. A feature gets a place when it
// is first learnt from, so one that is never set costs nothing. While it has had one non-zero value
// it is an indicator. A second makes it numeric: it is scaled, and may get knots, a
// piecewise-linear embedding (Gorishniy, Rubachev and Babenko, 2022) that lets the network see fine
// detail.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/numeric_feature.hpp"
#include "neuralbandit/adaptive/features/sparse_batch.hpp"

namespace neuralbandit::adaptive {

// The non-zero features of a context or description, by place and not yet scaled.
struct RawFeatures {
    int size = 0;  // -1 stands for no description, which is encoded as an empty row
    const int* places = nullptr;
    const double* values = nullptr;
};

class Scaler {
public:
    static constexpr int kMaxKnotted = 32;  // each such feature triples its cost in the network
    static constexpr std::int64_t kNow = kMaxCount;

    struct Workspace {
        std::vector<int> places;
        std::vector<double> values;
        std::vector<std::uint8_t> is_set;  // by place; all zero between calls
    };

    static int most_inputs(int n_features) { return 1 + n_features + kMaxKnotted * kKnots; }

    Scaler(int max_features, Random random);

    // Place 0 and input 0 are the constant 1.
    int n_places() const { return static_cast<int>(features_.size()); }
    int n_inputs() const { return static_cast<int>(knot_inputs_.size()); }
    bool is_knot(int input) const { return knot_inputs_[input] != 0; }
    double typical_size() const { return typical_size_; }  // features set in a round
    // 0 if it has none.
    int place_of(int index) const {
        return index >= 0 && index < static_cast<int>(places_.size()) ? places_[index] : 0;
    }

    // Leaves out features that have no place. The result lasts until the next call on `work`.
    RawFeatures look_up(Workspace& work, const Context& context) const;
    // Updates places and scales. Afterwards, rescaled() lists the places whose meaning has changed.
    void observe(const Context& context, std::int64_t round, std::int64_t number);
    Span<int> rescaled() const { return rescaled_; }
    bool has_changed_unit() const { return has_changed_unit_; }

    // The place starts afresh, and is left out of rounds before this one.
    void forget(int place, std::int64_t round);
    template <typename Visit>
    void for_each_input(int place, const Visit& visit) const {
        const Feature& feature = features_[place];
        visit(feature.input);
        for (int i = 0; feature.first_knot != 0 && i < kKnots; ++i) visit(feature.first_knot + i);
    }
    template <typename Predicate>
    void erase_values(const Predicate& is_erased) {
        for (NumericFeature& numeric : numerics_) numeric.erase_values(is_erased);
    }

    // Each appends a row, scaled as in that round: by place, or by input of the network.
    void encode_plain(Workspace& work, const RawFeatures& raw, std::int64_t round,
                      SparseBatch& batch) const;
    void encode_with_knots(Workspace& work, const RawFeatures& raw, std::int64_t round,
                           SparseBatch& batch) const;
    // The knots fade in as this adds up.
    void earn_detail(double amount);
    // Changes whenever the encoding of the present round may have.
    std::int64_t version() const { return version_; }

    void transfer(Archive& archive);

private:
    struct Feature {
        Scale scale;  // with a factor of 0 until it has a value
        std::int64_t since = 0;
        int input = 0;
        int first_knot = 0;  // an input; 0 if it has no knots
        int numeric = -1;    // kept when it is forgotten, to be used again
        std::uint8_t is_numeric = 0;
    };
    // What is seldom needed of a feature.
    struct History {
        int index = 0;
        std::int64_t count = 0;  // while an indicator
        std::int64_t born = 0;
        Scale former;  // for rounds from `former_since` until the feature's `since`
        std::int64_t former_since = 0;
    };

    int add_place(int index);
    int add_inputs(int count, bool knots);
    void observe_numeric(int place, double value, std::int64_t round, std::int64_t number,
                         int& sorted);
    void list_if_centred(int place);
    double standardise(int place, double value, std::int64_t round) const;
    template <typename Visit>
    void for_each_standardised(Workspace& work, const RawFeatures& raw, std::int64_t round,
                               Visit visit) const;

    int max_features_;
    Random random_;
    std::int64_t rounds_ = 0;
    double typical_size_ = 0;
    double detail_ = 0;
    std::vector<Feature> features_;
    std::vector<History> histories_;
    std::vector<NumericFeature> numerics_;
    std::vector<std::uint8_t> knot_inputs_;

    // All follow from the above.
    std::vector<int> places_;   // by index
    std::vector<int> centred_;  // places, ascending, in which a zero is news
    int n_knotted_ = 0;
    float strength_ = 0;  // of the knots
    std::int64_t version_ = 1;

    std::vector<int> rescaled_;
    bool has_changed_unit_ = false;
    std::vector<double> scratch_;
};

}  // namespace neuralbandit::adaptive
