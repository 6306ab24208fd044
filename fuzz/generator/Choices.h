// A fuzzer's bytes are records of one size: the first says how the program is
// compiled and called, and each other adds a step to it. Any bytes are valid,
// and 0 is always the simplest choice, so a finding is reduced by deleting
// records and lowering bytes.

#ifndef TERCET_FUZZ_GENERATOR_CHOICES_H
#define TERCET_FUZZ_GENERATOR_CHOICES_H

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>

namespace tercet::fuzz {

inline constexpr size_t kRecordBytes = 96;
inline constexpr size_t kMaxRecords = 12;

/// A program's tensors are small if this byte of the first record is odd.
inline constexpr size_t kSmallByte = 79;

/// From this byte on, the first record says how the program is spread over
/// logical devices. It is spread if the byte has both of these bits.
inline constexpr size_t kSpreadByte = 80;
inline constexpr uint8_t kSpreadBits = 3;

class Choices {
public:
  explicit Choices(std::span<const uint8_t> bytes)
      : rest(bytes.first(std::min(bytes.size(), kRecordBytes * kMaxRecords))) {}

  /// False if there is none.
  bool startRecord() {
    record = rest.first(std::min(rest.size(), kRecordBytes));
    rest = rest.subspan(record.size());
    return !record.empty();
  }

  int64_t below(int64_t limit) {
    if (record.empty())
      return 0;
    uint8_t byte = record.front();
    record = record.subspan(1);
    return byte % limit;
  }
  bool oneIn(int64_t count) { return below(count) == count - 1; }

  auto among(const std::ranges::range auto &items) {
    return *std::next(std::begin(items), below(std::ssize(items)));
  }
  template <typename T>
  T among(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }

private:
  std::span<const uint8_t> rest;
  std::span<const uint8_t> record;
};

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_CHOICES_H
