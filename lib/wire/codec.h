// Structs as bytes. A struct lists its members once, in Members(), for both directions.
// docs/formats/wire.md gives the bytes of each type.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

#include "base/bytes.h"
#include "ctf/notes.h"

namespace weft::wire {

template <typename T>
auto MembersOf(T& v) {
  if constexpr (std::is_same_v<T, ChannelInfo>) {
    return std::tie(v.index, v.name, v.file_size, v.file_count);
  } else if constexpr (std::is_same_v<T, SinkTotals>) {
    return std::tie(v.events, v.lost, v.bytes);
  } else if constexpr (std::is_same_v<T, Gap>) {
    return std::tie(v.channel, v.process, v.cpu, v.begin_time, v.end_time, v.lost);
  } else if constexpr (std::is_same_v<T, Packet>) {
    return std::tie(v.channel, v.process, v.cpu, v.begin_time, v.end_time, v.event_count,
                    v.content);
  } else {
    return v.Members();
  }
}

// These travel as they are stored.
template <typename T>
concept IsNote = std::is_same_v<T, ctf::TraceNote> || std::is_same_v<T, ctf::ClassNote> ||
                 std::is_same_v<T, ProcessInfo>;
template <typename T>
concept IsText = std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>;
template <typename T>
concept IsList = requires(T list) { list.emplace_back(); };

template <typename T>
void Encode(std::string& out, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (IsText<T>) {
    Encode(out, static_cast<uint32_t>(value.size()));
    out.append(reinterpret_cast<const char*>(value.data()), value.size());
  } else if constexpr (IsNote<T>) {
    Encode(out, ctf::EncodeNote(value));
  } else if constexpr (IsList<T>) {
    Encode(out, static_cast<uint32_t>(value.size()));
    for (const auto& element : value) Encode(out, element);
  } else {
    std::apply([&](const auto&... members) { (Encode(out, members), ...); },
               MembersOf(const_cast<T&>(value)));
  }
}

// Takes `value` from the front of `in`. Bytes in it still point there.
template <typename T>
bool Decode(Bytes& in, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    uint8_t byte = 0;
    if (!Decode(in, byte) || byte > 1) return false;
    value = byte == 1;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    if (in.size() < sizeof value) return false;
    value = LoadUnchecked<T>(in.data());
    in = in.subspan(sizeof value);
  } else if constexpr (IsText<T>) {
    uint32_t size = 0;
    if (!Decode(in, size) || size > in.size()) return false;
    value = T(in.begin(), in.begin() + size);
    in = in.subspan(size);
  } else if constexpr (IsNote<T>) {
    std::string json;
    if (!Decode(in, json)) return false;
    Result<ctf::Note> note = ctf::DecodeNote(json);
    if (!note || !std::holds_alternative<T>(*note)) return false;
    value = std::get<T>(std::move(*note));
  } else if constexpr (IsList<T>) {
    uint32_t count = 0;
    if (!Decode(in, count)) return false;
    for (uint32_t i = 0; i < count; ++i) {
      if (!Decode(in, value.emplace_back())) return false;
    }
  } else {
    return std::apply([&](auto&... members) { return (Decode(in, members) && ...); },
                      MembersOf(value));
  }
  return true;
}

}  // namespace weft::wire
