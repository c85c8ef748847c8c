// Lists and maps of plain values in an archive.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "neuralbandit/base/archive.hpp"

namespace neuralbandit {

inline void transfer_value(Archive& archive, std::string& text) { archive.text(text); }

inline void transfer_value(Archive& archive, bool& flag) {
    std::uint8_t byte = flag ? 1 : 0;
    archive.value(byte, 0, 1);
    flag = byte != 0;
}

template <typename Number>
void transfer_value(Archive& archive, Number& number) {
    archive.values(&number, 1);
}

template <typename First, typename Second>
void transfer_value(Archive& archive, std::pair<First, Second>& pair) {
    transfer_value(archive, pair.first);
    transfer_value(archive, pair.second);
}

template <typename Item>
void transfer_value(Archive& archive, std::vector<Item>& items) {
    items.resize(archive.length(items.size(), INT32_MAX, sizeof(std::int32_t)));
    for (Item& item : items) transfer_value(archive, item);
}

template <typename Map>
void transfer_map(Archive& archive, Map& map) {
    std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> items(map.begin(),
                                                                                    map.end());
    transfer_value(archive, items);
    if (archive.loading()) map = Map(items.begin(), items.end());
}

template <typename... Values>
void transfer_all(Archive& archive, Values&... values) {
    (transfer_value(archive, values), ...);
}

}  // namespace neuralbandit
