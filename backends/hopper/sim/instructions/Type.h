#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TYPE_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TYPE_H

#include "backends/hopper/sim/instructions/Floats.h"
#include "backends/hopper/sim/machine/Lanes.h"

#include <string_view>

namespace tercet::sim {

struct Type {
  /// Null if there is none of that name.
  static constexpr const Type *find(std::string_view name);

  int getBits() const { return bits * count; }
  uint32_t getBytes() const { return (getBits() + 7) / 8; }
  /// The low element of `value`, with its sign if it has one.
  uint64_t extend(uint64_t value) const {
    value <<= 64 - bits;
    return isSigned ? static_cast<int64_t>(value) >> (64 - bits)
                    : value >> (64 - bits);
  }
  /// Likewise, as the number that it stands for.
  __int128 toInteger(uint64_t value) const {
    return isSigned ? __int128{static_cast<int64_t>(extend(value))}
                    : __int128{extend(value)};
  }
  double toReal(uint64_t value) const {
    return format ? format->decode(truncate(value, bits))
                  : static_cast<double>(static_cast<int64_t>(extend(value)));
  }
  uint64_t clamp(__int128 value) const {
    __int128 least = isSigned ? -(__int128{1} << (bits - 1)) : 0;
    __int128 most = least + (__int128{1} << bits) - 1;
    return value < least ? least : value > most ? most : value;
  }

  std::string_view name;
  /// Of each of `count` packed elements.
  int bits;
  bool isSigned = false;
  const Format *format = nullptr;
  int count = 1;
};

inline constexpr Type kTypes[] = {
    {"pred", 1},
    {"b8", 8},
    {"b16", 16},
    {"b32", 32},
    {"b64", 64},
    {"u8", 8},
    {"u16", 16},
    {"u32", 32},
    {"u64", 64},
    {"u16x2", 16, false, nullptr, 2},
    {"s8", 8, true},
    {"s16", 16, true},
    {"s32", 32, true},
    {"s64", 64, true},
    {"s16x2", 16, true, nullptr, 2},
    {"f64", 64, false, &kF64},
    {"f32", 32, false, &kF32},
    {"tf32", 32, false, &kTf32},
    {"f16", 16, false, &kF16},
    {"f16x2", 16, false, &kF16, 2},
    {"bf16", 16, false, &kBf16},
    {"bf16x2", 16, false, &kBf16, 2},
    {"e4m3", 8, false, &kE4M3},
    {"e4m3x2", 8, false, &kE4M3, 2},
    {"e5m2", 8, false, &kE5M2},
    {"e5m2x2", 8, false, &kE5M2, 2},
};

constexpr const Type *Type::find(std::string_view name) {
  for (const Type &type : kTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

inline constexpr Type kPred = *Type::find("pred");
inline constexpr Type kB32 = *Type::find("b32"), kB64 = *Type::find("b64");

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TYPE_H
