// Feeds an agent from a store: with its own events again, in a recovery, or with workers' messages.
// Reading may look up texts in the store, so it is a step apart from applying.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "neuralbandit/agent/agent.hpp"
#include "neuralbandit/agent/rows.hpp"

namespace neuralbandit {

class Intake {
public:
    Intake(Agent& agent, Outbox& outbox, FindText find_text);

    // In a recovery: what was erased or forgotten later never teaches, nor does this span of time.
    void read(const MarkRow& mark) { exclusions_[mark.decision] |= mark.flag & kTeachesNothing; }
    void foresee_forgetting(double start, double end) { forgotten_ = {start, end}; }

    void read(const DecisionRow& row) { events_.push_back(reader_.read(row)); }
    void read(const EventRow& row) { events_.push_back(reader_.read(row)); }
    void read(const TextRow& row) { outbox_.texts[row.id] = row; }
    void read(const ArmVersion& /*row*/) {}
    // Counts one that cannot be read as rejected.
    void read_message(std::string_view message, double now);

    // Each takes all that has been read. These are the held decisions of a checkpoint,
    void restore();
    // these the events that followed it,
    void replay();
    // and these workers' facts. A worker's clock is believed only as far as `now` bears it out.
    void accept(double now);

    // No learner was at work from `start`, and this worker has been up since `end`. The messages of
    // the meantime show when others were up. end_vacancy() follows the last of them.
    void begin_vacancy(double start, double end) { vacancy_ = {start, end}; }
    void end_vacancy(double now);

private:
    void prepare(Event& event);
    void account_for_vacancy(double posted, double now);

    Agent& agent_;
    Outbox& outbox_;
    EventReader reader_;
    std::vector<Event> events_;
    std::unordered_map<std::int64_t, std::uint16_t> exclusions_;
    std::pair<double, double> forgotten_{0, 0};
    std::optional<std::pair<double, double>> vacancy_;
};

}  // namespace neuralbandit
