// A linear map from a long vector to a few features of unit variance, learnt as the vectors come.
//
// The first kComponents span the principal subspace, tracked by PAST (Yang, 1995). It turns its
// basis no more than it must, so a feature keeps its meaning while the subspace improves. The
// others are least-mean-squares regressions of the reward on the whole vector, one for each group
// of rounds, which keep what matters to the reward but not to the variance.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"

namespace neuralbandit {

// Vectors are padded with zeros to this length.
constexpr int padded_length(int length) { return (length + 63) / 64 * 64; }

float dot_product(const float* a, const float* b, int padded_length);

class Projection {
public:
    static constexpr int kComponents = 32;
    static constexpr int kMaxGroups = 16;
    static constexpr int kMaxOutputs = kComponents + kMaxGroups;
    static constexpr int kMaxLength = 16384;

    Projection(int length, std::uint64_t seed);

    int length() const { return length_; }
    // How many vectors it has learnt from, without the repeats of a first one.
    std::int64_t n_vectors() const { return n_vectors_; }

    // The map in use is a copy of the learnt one, which is renewed now and then. It has no outputs
    // at first.
    int n_outputs() const { return static_cast<int>(offsets_.size()); }
    void apply(const float* vector, float* outputs) const;

    // Returns whether the map in use was renewed. `exposure` is as in a Feedback.
    bool learn(const float* vector, int group, double reward, double exposure);

    // A snapshot holds only the map in use.
    void transfer(Archive& archive);

private:
    struct Group {
        double rounds = 0;
        double intercept = 0;
    };

    int width() const { return padded_length(length_); }
    int n_rows() const { return kComponents + static_cast<int>(groups_.size()); }
    float* row(int index) { return &weights_[static_cast<std::size_t>(index) * width()]; }

    float standardise(const float* vector);
    void update_moments(const float* vector, float rate);
    void track_subspace(double squared_norm, double rate);
    void regress(int index, double reward, double exposure, double squared_norm);
    void renew();

    int length_;
    std::vector<float> map_;  // a row for each output
    std::vector<float> offsets_;

    std::int64_t n_vectors_ = 0;
    std::int64_t n_tracked_ = 0;
    std::int64_t next_renewal_;
    // Of each element.
    std::vector<float> means_;
    std::vector<float> mean_deviations_;
    std::vector<float> variances_;

    std::vector<float> weights_;              // a row for each output, on the standardised vector
    std::vector<double> inverse_covariance_;  // of the components
    std::array<double, kMaxOutputs> output_variances_{};
    std::vector<Group> groups_;
    double reward_size_ = 0;  // the mean size of the rewards that are not 0
    std::int64_t n_rewards_ = 0;

    // Scratch.
    std::vector<float> standardised_;
    std::vector<float> residual_;
};

}  // namespace neuralbandit
