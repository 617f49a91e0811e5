// Numbers are unsigned LEB128. A string or vector is its length and then its contents. A struct is
// its length in bytes and then its members; readers skip members that they do not know, and take
// missing ones as their defaults.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft::abi {

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  template <typename T>
  static std::string Encode(T value) {
    Encoder encoder;
    encoder.Put(value);
    return std::move(encoder.bytes_);
  }

  template <typename... T>
  void operator()(T&... values) {
    (Put(values), ...);
  }

 private:
  template <Number T>
  void Put(T value) {
    auto rest = static_cast<uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
    bytes_ += static_cast<char>(rest);
  }
  void Put(std::string& text) {
    Put(text.size());
    bytes_ += text;
  }
  template <typename T>
  void Put(std::vector<T>& values) {
    Put(values.size());
    for (T& value : values) Put(value);
  }
  template <typename T>
    requires(!Number<T>)
  void Put(T& value) {
    Encoder members;
    value.Transfer(members);
    Put(members.bytes_);
  }

  std::string bytes_;
};

class Decoder {
 public:
  // Whether `bytes` starts with a whole T. Enumerators are not checked.
  template <typename T>
  static bool Decode(std::string_view bytes, T& value) {
    Decoder decoder(bytes);
    decoder.Get(value);
    return decoder.ok_;
  }

  template <typename... T>
  void operator()(T&... values) {
    ((bytes_.empty() ? void() : Get(values)), ...);
  }

 private:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  uint64_t GetNumber() {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes_.front());
      bytes_.remove_prefix(1);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    ok_ = false;
    return 0;
  }
  std::string_view GetBytes() {
    const uint64_t size = GetNumber();
    ok_ = ok_ && size <= bytes_.size();
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  template <Number T>
  void Get(T& value) {
    value = static_cast<T>(GetNumber());
  }
  void Get(std::string& text) { text = GetBytes(); }
  template <typename T>
  void Get(std::vector<T>& values) {
    for (uint64_t count = GetNumber(); count > 0 && ok_; --count) Get(values.emplace_back());
  }
  template <typename T>
    requires(!Number<T>)
  void Get(T& value) {
    Decoder members(GetBytes());
    value.Transfer(members);
    ok_ = ok_ && members.ok_;
  }

  std::string_view bytes_;
  bool ok_ = true;
};

}  // namespace weft::abi
