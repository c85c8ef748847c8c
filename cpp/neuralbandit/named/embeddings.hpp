// Long vectors, such as embeddings, reach the policy as a few learnt features. Each key and length
// has a projection, whose outputs take the place of the vector's elements.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "neuralbandit/named/vocabulary.hpp"
#include "neuralbandit/nn/projection.hpp"

namespace neuralbandit {

class Embeddings {
public:
    // The features with their long vectors projected, valid until the next call. Those that
    // `vocabulary` knows element by element stay so. With `admits`, a new kind of vector is given a
    // projection.
    const Features& project(const Features& features, const Vocabulary& vocabulary,
                            bool admits = false);
    // The first vector that the last call projected, at unit length; empty if there was none.
    void find_direction(std::vector<float>& direction) const;

    // From the vectors of the last call, so that no output has seen its own reward. Returns
    // whether some vector will now be projected differently.
    bool learn(int group, double reward, double exposure, std::int64_t number);

    // A young projection is little more than its vectors, so it goes if one of their rounds does.
    void erase_rounds(const std::function<bool(std::int64_t number)>& is_erased);

    void transfer(Archive& archive);

private:
    using Place = Features::const_iterator;

    struct Kind {
        std::uint32_t key = 0;
        Projection projection;
        std::vector<std::int64_t> rounds;  // the caller's numbers, while it is young
    };

    // The elements that one key gave in the last call.
    struct Gathered {
        std::uint32_t key = 0;
        int stated_length = 0;  // 0 for a table's columns, which do not know it
        int length = 0;
        bool is_known = false;  // to the vocabulary
        bool is_replaced = false;
        int kind = -1;
        std::vector<float> values{};
        std::vector<std::pair<Place, Place>> runs{};

        bool holds(const Feature& element) const {
            return element.key == key && element.length == stated_length;
        }
    };

    Place gather(Place first, Place end, const Vocabulary& vocabulary);
    void resolve(Gathered& vector, const Vocabulary& vocabulary, bool admits);
    void append_outputs(const Gathered& vector);

    std::vector<Kind> kinds_;

    // Scratch.
    std::vector<Gathered> gathered_;
    Features projected_;
};

}  // namespace neuralbandit
