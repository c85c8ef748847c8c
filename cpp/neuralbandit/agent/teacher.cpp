#include "neuralbandit/agent/teacher.hpp"

#include <cmath>

#include "neuralbandit/named/context_json.hpp"
#include "neuralbandit/policies/memo.hpp"

NEURALBANDIT_BEGIN

bool Teacher::on_release(Record& record) {
    return !std::isnan(record.reward) && update(record, record.reward);
}

bool Teacher::update(const Record& record, double reward) {
    decision_.arm = record.arm;
    decision_.probability = record.probability;
    decision_.number = record.number;
    decision_.position = record.position;
    const DescriptionPointer& shown = record.extras().shown;
    try {
        unpack_memo(record.memo(), decision_);
        parse_features(record.context(), named_->hasher(), features_);
        named_->learn(features_, shown ? &shown->features : nullptr, decision_, {reward});
    } catch (const std::exception& error) {
        // A full table of counts, say. The caller of the moment did nothing wrong.
        if (refusal.empty()) refusal = error.what();
        return false;
    }
    changes.on_update(*named_, record.time);
    return true;
}

NEURALBANDIT_END
