// How long rewards take to be reported, as a life table over ages that grow by √2 a stage.
// docs/methods/late-rewards.md has the equations.
#pragma once

#include <array>
#include <vector>

#include "neuralbandit/base/archive.hpp"

namespace neuralbandit {

class Delays {
public:
    static constexpr int kStages = 56;  // the first ends at a quarter second, the last in a year
    using ByStage = std::array<double, kStages>;

    static int stage_at(double age);
    static double start_of(int stage);

    // Decisions count as unanswered in stages `first` to `last`. `arm` may be kNoArm.
    void count_unanswered(int arm, int first, int last);
    // It was superseded in this stage, or answered with 0.
    void count_ended(int arm, int stage);
    // An answer is a decision's first word, and a response is one that is not 0. Later parts only
    // change its size.
    void count_answer(int arm, int stage, bool is_response);
    void forget_arm(int arm);
    // Halves the counts once there are plenty, so that delays may change.
    void fade();

    // Call before blamed_share(), whenever the counts have changed. No decision has yet been older
    // than stage `lived`, and none stays open beyond stage `last`. The very first report took until
    // stage `awaited`.
    void fit(int lived, int awaited, int last);
    // Of the arm's decisions that are still silent at the end of this stage, the share to count as
    // silent for good, so that all of that age count for the share of responses that have come.
    double blamed_share(int arm, int stage);
    // Whether zeros are far more often late than responses, in a window that ends in stage `last`.
    bool has_late_zeros(int last) const;

    void transfer(Archive& archive);

private:
    struct Table {
        ByStage unanswered{};
        ByStage answers{};
        ByStage responses{};

        ByStage blamed_shares{};
        bool is_fitted = false;
    };

    template <typename Count>
    void count(int arm, const Count& count);
    ByStage own_hazards(const Table& table, const ByStage& events, const ByStage& pooled) const;
    void fit(Table& table, const ByStage& answers, const ByStage& responses) const;

    Table all_;
    std::vector<Table> arms_;

    // Of all arms together, as last fitted.
    ByStage answer_hazards_{};
    ByStage response_hazards_{};
    int last_ = 0;
};

}  // namespace neuralbandit
