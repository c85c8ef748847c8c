// Turns raw contexts into the models' inputs. A feature gets a slot when it is first learnt from,
// so one that is never set costs nothing. While it has had one non-zero value it is an indicator;
// a second makes it a numeric column, which is scaled, and may get knots: a piecewise-linear
// embedding (Gorishniy, Rubachev and Babenko, 2022) that lets the network see fine detail.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/column.hpp"
#include "neuralbandit/adaptive/sparse_batch.hpp"
#include "neuralbandit/base/context.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// A context's non-zero features, by slot and not yet scaled.
struct RawContext {
    int size = 0;
    const int* slots = nullptr;
    const double* values = nullptr;
};

class Encoder {
public:
    static constexpr int kMaxKnotted = 32;  // each such column triples its cost in the network

    static int most_inputs(int n_features) { return 1 + n_features + kMaxKnotted * kKnots; }

    Encoder(int n_features, bool knots, std::uint64_t seed);

    // Slot 0 and input 0 are the constant 1.
    int n_slots() const { return static_cast<int>(slots_.size()); }
    int n_inputs() const { return static_cast<int>(knot_inputs_.size()); }
    bool is_knot(int input) const { return knot_inputs_[input] != 0; }
    double typical_size() const { return typical_size_; }  // features set in a context

    // Leaves out features that have no slot. The result lasts until the next call.
    RawContext look_up(const Context& context);
    // Updates slots and scales. Afterwards, rescaled() lists the slots whose meaning has changed.
    void observe(const Context& context);
    Span<int> rescaled() const { return rescaled_; }

    // Each appends a row: indexed by slot, or by input of the network.
    void encode_plain(const RawContext& context, SparseBatch& batch);
    void encode_with_knots(const RawContext& context, SparseBatch& batch);

    void transfer(Archive& archive);

private:
    struct Slot {
        Scale scale;  // a copy of its column's, close at hand
        int input = 0;
        int first_knot = 0;  // an input; 0 if it has no knots
        int column = -1;     // -1 for an indicator
        int feature = 0;
        double first_value = 1;
        std::int64_t count = 0;  // while an indicator
    };

    void add_slot(int feature, double value);
    int add_inputs(int count, bool knots);
    void refit(int slot);
    void update_scale(int slot);
    template <typename Visit>
    void for_each_standardised(const RawContext& context, Visit visit);

    bool knots_;
    Random random_;
    std::int64_t rounds_ = 0;
    double typical_size_ = 0;
    std::vector<Slot> slots_;
    std::vector<Column> columns_;
    std::vector<std::uint8_t> knot_inputs_;

    // All follow from the above.
    std::vector<int> slot_of_feature_;  // 0 if none
    std::vector<int> centred_;          // slots, ascending, in which a zero is news
    int n_knotted_ = 0;

    std::vector<int> found_slots_;
    std::vector<double> found_values_;
    std::vector<int> rescaled_;
    std::vector<std::uint8_t> is_set_;  // by slot; all zero between calls
    std::vector<double> scratch_;
};

}  // namespace adaptive
NEURALBANDIT_END
