#include "neuralbandit/named/context_json.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/text.hpp"

namespace neuralbandit {

namespace {

class ContextFlattener {
public:
    explicit ContextFlattener(FeatureSink& sink) : sink_(sink) {}

    void add(std::string_view key, const JsonValue& value) {
        switch (value.kind) {
            case JsonValue::Kind::kNull: return sink_.on_missing(key);
            case JsonValue::Kind::kNumber: return sink_.on_number(key, checked(key, value));
            case JsonValue::Kind::kText: return sink_.on_category(key, value.text);
            case JsonValue::Kind::kArray: return add_list(key, value);
            case JsonValue::Kind::kObject:
                if (value.extent != 2 || !is_tag((*value.begin()).key)) return add_dict(key, value);
                return add_tagged(key, *value.begin());
        }
    }

    bool may_repeat() const { return may_repeat_; }

private:
    static double checked(std::string_view key, const JsonValue& value) {
        if (value.kind != JsonValue::Kind::kNumber || !(std::abs(value.number) <= kMaxMagnitude))
            reject("feature ", in_quotes(key), " must be at most ", kMaxMagnitude, " in size");
        return value.number;
    }

    void add_tagged(std::string_view key, const JsonValue& member) {
        const std::string_view written = member.text;
        if (member.key == kPackedTag) {
            unpack_vector(written, floats_);
            if (!can_be_packed(floats_))
                reject("the stored vector ", in_quotes(key), " is damaged");
            numbers_.assign(floats_.begin(), floats_.end());
            return sink_.on_vector(key, numbers_);
        }
        const std::optional<double> seconds = time_in(written);
        if (!seconds) reject("feature ", in_quotes(key), " is no date: ", in_quotes(written));
        sink_.on_date(key, *seconds);
    }

    void add_dict(std::string_view key, const JsonValue& dict) {
        std::string nested = std::string(key) + '.';
        for (const JsonValue& member : dict) {
            nested.resize(key.size() + 1);
            add(nested.append(member.key), member);
        }
    }

    void add_list(std::string_view key, const JsonValue& list) {
        if (list.extent == 1) return sink_.on_missing(key);
        const JsonValue::Kind kind = (*list.begin()).kind;
        if (kind == JsonValue::Kind::kText || kind == JsonValue::Kind::kObject) {
            may_repeat_ = true;
            for (const JsonValue& item : list) add(key, item);
            return;
        }
        numbers_.clear();
        numbers_.reserve(list.extent);
        for (const JsonValue& item : list)
            numbers_.push_back(item.kind == JsonValue::Kind::kNull ? NAN : checked(key, item));
        sink_.on_vector(key, numbers_);
    }

    FeatureSink& sink_;
    bool may_repeat_ = false;
    std::vector<double> numbers_;
    std::vector<float> floats_;
};

class HashingSink final : public FeatureSink {
public:
    HashingSink(const FeatureHasher& hasher, Features& features,
                std::vector<std::uint32_t>* missing_keys)
        : hasher_(hasher), features_(features), missing_keys_(missing_keys) {}

    void read(const JsonValue& context) {
        features_.clear();
        features_.reserve(context.extent);
        if (flatten(context, *this)) merge_repeats();
    }

private:
    void on_category(std::string_view key, std::string_view value) override {
        features_.push_back(hasher_.category(hasher_.key(key), value));
    }
    void on_number(std::string_view key, double value) override {
        features_.push_back(hasher_.number(hasher_.key(key), value));
    }
    void on_vector(std::string_view key, Span<double> values) override {
        hasher_.add_vector(hasher_.key(key), values, features_);
    }
    void on_date(std::string_view key, double seconds) override {
        hasher_.add_date(hasher_.key(key), seconds, features_);
    }
    void on_missing(std::string_view key) override {
        if (missing_keys_ != nullptr) missing_keys_->push_back(hasher_.key(key).id());
    }

    // Numbers add up in their row, so only categories need merging.
    void merge_repeats() {
        const auto is_number = [](const Feature& one) { return one.kind != kCategory; };
        const auto categories =
            std::stable_partition(features_.begin(), features_.end(), is_number);
        std::sort(categories, features_.end(),
                  [](const Feature& a, const Feature& b) { return a.hash < b.hash; });
        const auto are_same = [](const Feature& a, const Feature& b) { return a.hash == b.hash; };
        features_.erase(std::unique(categories, features_.end(), are_same), features_.end());
    }

    const FeatureHasher& hasher_;
    Features& features_;
    std::vector<std::uint32_t>* missing_keys_;
};

const JsonValue& parse_context(std::string_view json) {
    thread_local JsonParser parser;  // keeps its memory, so that a call allocates none
    return parser.parse(json);
}

}  // namespace

bool flatten(const JsonValue& context, FeatureSink& sink) {
    if (context.kind != JsonValue::Kind::kObject) reject("features must be a JSON object");
    ContextFlattener flattener(sink);
    for (const JsonValue& member : context) flattener.add(member.key, member);
    return flattener.may_repeat();
}

void hash_features(const JsonValue& context, const FeatureHasher& hasher, Features& out) {
    HashingSink(hasher, out, nullptr).read(context);
}

void parse_features(std::string_view json, const FeatureHasher& hasher, Features& out) {
    hash_features(parse_context(json), hasher, out);
}

DescriptionPointer describe(const JsonValue& features, std::string_view json,
                            const FeatureHasher& hasher) {
    auto description = std::make_shared<Description>();
    HashingSink(hasher, description->features, &description->missing_keys).read(features);
    if (features.extent == 1) return nullptr;
    description->id = id_of(json, hasher);
    description->json = std::make_shared<std::string>(json);
    return description;
}

DescriptionPointer parse_description(std::string_view json, const FeatureHasher& hasher) {
    return describe(parse_context(json), json, hasher);
}

bool is_too_long(std::string_view json) {
    const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
    return json.size() > kMaxContextLength &&
           std::count_if(json.begin(), json.end(), starts_character) >
               static_cast<std::ptrdiff_t>(kMaxContextLength);
}

}  // namespace neuralbandit
