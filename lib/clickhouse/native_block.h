// ClickHouse's Native format, in which a block holds its rows column by column.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/bytes.h"

namespace weft::clickhouse {

struct Column {
  std::string_view name;
  std::string_view type;
};

// Seven bits to a byte, the lowest first.
inline uint8_t* WriteVarint(uint8_t* out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<uint8_t>(number | 0x80);
  *out = static_cast<uint8_t>(number);
  return out + 1;
}

inline void AppendVarint(std::string& out, uint64_t number) {
  uint8_t bytes[10];
  out.append(reinterpret_cast<const char*>(bytes), WriteVarint(bytes, number) - bytes);
}

namespace internal {

// An array's column is the count of elements up to each row's end, and then all the elements.
template <typename T>
concept IsArray = std::is_same_v<T, std::span<const typename T::value_type>>;

template <typename T>
[[gnu::always_inline]] inline size_t SizeOf(const T& value) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return (std::bit_width(value.size() | 1) + 6) / 7 + value.size();
  } else if constexpr (IsArray<T>) {
    return sizeof(uint64_t) + value.size_bytes();
  } else {
    static_assert(std::is_integral_v<T>);
    return sizeof value;
  }
}

struct Cursor {
  uint8_t* next;
  uint8_t* elements;
  uint64_t element_count;
};

template <typename T>
[[gnu::always_inline]] inline void Write(Cursor& cursor, const T& value) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    uint8_t* const text = WriteVarint(cursor.next, value.size());
    if (!value.empty()) std::memcpy(text, value.data(), value.size());
    cursor.next = text + value.size();
  } else if constexpr (IsArray<T>) {
    cursor.next = StoreUnchecked(cursor.next, cursor.element_count += value.size());
    for (const auto& element : value) cursor.elements = StoreUnchecked(cursor.elements, element);
  } else {
    cursor.next = StoreUnchecked(cursor.next, value);
  }
}

}  // namespace internal

// Appends a block of `count` rows. `row_at(i)` gives a tuple of integers, string_views and spans of
// const integers, in the columns' order and of their widths. `order`, unless it is empty, has each
// i in its place. Returns where in `out` each column's values start.
template <typename RowAt>
[[gnu::flatten]] auto AppendBlock(std::string& out, std::span<const Column> columns, size_t count,
                                  RowAt row_at, std::span<const uint32_t> order = {}) {
  using Row = decltype(row_at(0));
  constexpr size_t kWidth = std::tuple_size_v<Row>;
  if (columns.size() != kWidth) throw std::logic_error("a fault in Weft: a row misfits its table");
  const auto for_each_column = [](auto visit) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      (visit(std::integral_constant<size_t, I>()), ...);
    }(std::make_index_sequence<kWidth>());
  };
  std::array<size_t, kWidth> sizes{};
  for (size_t row = 0; row < count; ++row) {
    const Row values = row_at(row);
    for_each_column([&](auto i) { sizes[i] += internal::SizeOf(std::get<i>(values)); });
  }

  size_t most = out.size() + 20;
  for (size_t i = 0; i < kWidth; ++i) {
    most += sizes[i] + columns[i].name.size() + columns[i].type.size() + 20;
  }
  out.reserve(most);
  AppendVarint(out, kWidth);
  AppendVarint(out, count);
  std::array<size_t, kWidth> starts{};
  for (size_t i = 0; i < kWidth; ++i) {
    for (const std::string_view word : {columns[i].name, columns[i].type}) {
      AppendVarint(out, word.size());
      out += word;
    }
    starts[i] = out.size();
    out.resize(out.size() + sizes[i]);
  }

  std::array<internal::Cursor, kWidth> cursors{};
  for (size_t i = 0; i < kWidth; ++i) {
    uint8_t* const start = reinterpret_cast<uint8_t*>(out.data()) + starts[i];
    cursors[i] = {start, start + std::min(sizes[i], count * sizeof(uint64_t)), 0};
  }
  // A few rows at a time, so that they stay in the cache while each column is written in one run.
  std::array<Row, 64> tile;
  for (size_t first = 0; first < count; first += tile.size()) {
    const std::span<Row> rows = std::span(tile).first(std::min(tile.size(), count - first));
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i] = row_at(order.empty() ? first + i : order[first + i]);
    for_each_column([&](auto i) {
      internal::Cursor cursor = cursors[i];
      for (const Row& row : rows) internal::Write(cursor, std::get<i>(row));
      cursors[i] = cursor;
    });
  }
  return starts;
}

}  // namespace weft::clickhouse
