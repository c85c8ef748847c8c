// When and how decisions update the policy. All that it does follows from the calls below, so
// recovery repeats it exactly. Times are steady.
//
// Most policies learn each decision when it is released. One that learns early hears of a reward
// when it is reported, and of silence at an age that is drawn from the rewards' own delays, so it
// sees the outcomes in their true proportions at one update each. See docs/methods/late-rewards.md.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "neuralbandit/agent/change_log.hpp"
#include "neuralbandit/agent/delays.hpp"
#include "neuralbandit/agent/record.hpp"

namespace neuralbandit {

enum class Silence : std::uint8_t { kUnstated, kStated, kSkipped };

// A decision that is followed must be released or abandoned before it is destroyed.
class Teacher {
public:
    explicit Teacher(NamedPolicy& named) : changes(named.policy()), named_(&named) {}

    void replace_policy(NamedPolicy& named) {
        named_ = &named;
        features_of_ = 0;
    }
    void set_silence(Silence silence) { silence_ = silence; }

    // `lag` is how long after they happen rewards have lately been reported.
    void on_decision(Record& record, bool may_teach, double lag);
    void on_restored(Record& record);
    // Saves parsing the context again, if this decision is the next to teach.
    void keep_features(std::int64_t number, const Features& features) {
        features_of_ = number;
        features_ = features;
    }
    // It happened `lag` seconds ago. Both lags are 0 if it has no time.
    void on_reward(Record& record, double value, bool is_final, double now, double lag,
                   double usual_lag);
    // All the rewards so far are in.
    void on_flush(double lag) { catch_up(lag, true); }
    bool has_reports() const { return n_reported_ > 0; }
    bool awaits_flush() const { return !heard_.empty() || !heard_of_batches_.empty(); }
    // It will teach no more: it was dropped, erased or forgotten, or its arm is gone.
    void on_abandoned(Record& record);
    // Once its decisions have been abandoned.
    void on_arm_removed(int arm);
    // Its last update. False if it never taught.
    bool on_release(Record& record);

    // Updates from decisions that have not been released.
    bool has_due(double now) const;
    void teach_due(double lag);

    // What a decision earns if nothing is reported and no default was stated.
    double value_of_silence() const;
    // For Option::pending. `arm` is kNoArm for a named candidate.
    float pending(int arm, const Name& name) const;
    // A decision that has been drawn but not yet applied: on a worker, or earlier in a batch.
    void expect(const Record& record) { expected_.add(record, 1); }
    void forget_expected() { expected_ = {}; }

    void transfer(Archive& archive, std::uint32_t version);

    ChangeLog changes;
    std::string refusal;  // why the policy first would not learn

private:
    // Decisions, by what they played.
    struct Counter {
        std::vector<std::int64_t> arms;
        std::map<Name, std::int64_t> candidates;

        void add(const Record& record, int count);
        std::int64_t of(int arm, const Name& name) const;
    };
    // The unanswered decisions in one stage, oldest first. One that has left is null.
    struct Cohort {
        std::deque<Record*> records;
        std::uint32_t first_slot = 0;
    };

    using Shuffled = std::map<std::uint64_t, Record*>;

    Shuffled& heard_like(const Record& record) {
        return record.has(kInBatch) ? heard_of_batches_ : heard_;
    }
    void enter(Record& record, int stages);
    void leave(Record& record);
    void start_ageing(double made_by, double now, double lag);
    bool sweep(double horizon, double lag);
    void catch_up(double lag, bool with_batches);
    void stop_waiting(Record& record);
    void make_due(Record& record);
    void teach(Record& record);
    bool update(const Record& record, Feedback feedback);

    NamedPolicy* named_;
    Silence silence_ = Silence::kUnstated;
    Delays delays_;
    std::array<Cohort, Delays::kStages + 1> cohorts_;  // by the number of stages entered
    std::int64_t n_ageing_ = 0;
    Shuffled heard_;             // due at the next sweep
    Shuffled heard_of_batches_;  // due with a batch's next silence
    Shuffled due_;
    Counter pending_;
    Counter expected_;
    Counter decided_;  // of arms, for the share that is graded
    Counter reported_;

    double first_origin_ = kMaxSum;
    double first_wait_ = 0;  // from the first decision until then
    double window_ = 0;      // of the latest decision
    double last_report_ = 0;
    double usual_pause_ = 0;  // in decisions between reports, weighted by length
    std::int64_t pause_ = 0;  // since the last report
    bool is_swept_ = true;    // since the last report
    std::int64_t n_decisions_ = 0;
    std::int64_t n_reported_ = 0;
    std::int64_t n_negative_ = 0;  // decisions whose first report was
    std::int64_t n_responses_ = 0;
    std::int64_t n_outliving_ = 0;  // responses that happened after their visitor's next decision
    bool has_positive_ = false;
    double worst_ = 0;

    // Scratch.
    std::uint32_t next_to_age_ = 0;  // in the first cohort, all before this slot have an origin
    std::vector<Record*> aged_;
    Features features_;
    std::int64_t features_of_ = 0;  // a decision's number
    Decision decision_;
};

}  // namespace neuralbandit
