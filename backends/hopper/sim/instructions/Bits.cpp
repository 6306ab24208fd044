// Logic, shifts and bit fields.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {
namespace {

using Word = uint64_t;

Word ones(Word count) {
  return count >= 64 ? ~Word{0} : (Word{1} << count) - 1;
}

/// The low half is `a`.
Word join(Word a, Word b) { return truncate(a, 32) | b << 32; }

Word permute(Word a, Word b, Word selectors) {
  Word result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    auto byte = static_cast<int8_t>(join(a, b) >> (selectors & 7) * 8);
    result |= Word{static_cast<uint8_t>(selectors & 8 ? byte >> 7 : byte)}
              << i * 8;
  }
  return result;
}

Word extractField(Type type, Word a, Word start, Word length) {
  start &= 0xFF;
  length &= 0xFF;
  // Past its top bit, a signed value goes on with its sign.
  Word field = type.toInteger(a) >> std::min<Word>(start, 64);
  bool isNegative = type.isSigned && length > 0 &&
                    field >> std::min<Word>(length - 1, 63) & 1;
  return isNegative ? field | ~ones(length) : field & ones(length);
}

Word insertField(Word field, Word base, Word start, Word length) {
  start &= 0xFF;
  if (start >= 64)
    return base;
  Word mask = ones(length & 0xFF) << start;
  return (base & ~mask) | (field << start & mask);
}

Action decodeLookUp(Decoder &d) {
  return d.map(
      [](Word a, Word b, Word c, Word table) {
        Word result = 0;
        for (int row = 0; row < 8; ++row)
          if (table >> row & 1)
            result |=
                (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        return result;
      },
      kB32, kB32, kB32, kB32);
}

Action decodeFunnel(Decoder &d) {
  std::string_view side = d.takeAny({"l", "r"});
  std::string_view mode = d.takeAny({"clamp", "wrap"});
  d.require(!side.empty() && !mode.empty());
  return d.map(
      [isLeft = side == "l", wraps = mode == "wrap"](Word a, Word b, Word c) {
        c = wraps ? c % 32 : std::min<Word>(truncate(c, 32), 32);
        return join(a, b) >> (isLeft ? 32 - c : c);
      },
      kB32, kB32, kB32);
}

Action decodeFind(Decoder &d, Type type) {
  return d.map(
      [=, givesShift = d.take("shiftamt")](Word a) -> Word {
        int top = std::bit_width(
                      truncate(type.toInteger(a) < 0 ? ~a : a, type.bits)) -
                  1;
        return givesShift && top >= 0 ? type.bits - 1 - top : top;
      },
      type);
}

} // namespace

Action decodeBits(Decoder &d) {
  if (!d.isAmong({"and", "or", "xor", "not", "cnot", "lop3", "shl", "shr",
                  "shf", "prmt", "bfe", "bfi", "popc", "clz", "brev", "bfind"}))
    return {};
  Type type = d.takeType();
  d.require(!type.format && type.count == 1);
  int bits = type.bits;
  if (d.name == "and")
    return d.map(std::bit_and(), type, type);
  if (d.name == "or")
    return d.map(std::bit_or(), type, type);
  if (d.name == "xor")
    return d.map(std::bit_xor(), type, type);
  if (d.name == "not")
    return d.map(std::bit_not(), type);
  if (d.name == "cnot")
    return d.map([=](Word a) { return truncate(a, bits) == 0; }, type);
  if (d.name == "shl")
    return d.map(
        [](Word a, Word b) { return truncate(b, 32) < 64 ? a << b % 64 : 0; },
        type, kB32);
  if (d.name == "shr")
    return d.map(
        [=](Word a, Word b) -> Word {
          return type.toInteger(a) >> std::min<Word>(truncate(b, 32), 64);
        },
        type, kB32);
  if (d.name == "bfe")
    return d.map(
        [=](Word a, Word b, Word c) { return extractField(type, a, b, c); },
        type, kB32, kB32);
  if (d.name == "bfi")
    return d.map(insertField, type, type, kB32, kB32);
  if (d.name == "popc")
    return d.map([=](Word a) { return std::popcount(truncate(a, bits)); },
                 type);
  if (d.name == "clz")
    return d.map(
        [=](Word a) { return bits - std::bit_width(truncate(a, bits)); }, type);
  if (d.name == "brev")
    return d.map(
        [=](Word a) { return __builtin_bitreverse64(a) >> (64 - bits); }, type);
  if (d.name == "bfind")
    return decodeFind(d, type);
  d.require(bits == 32);
  return d.name == "lop3"  ? decodeLookUp(d)
         : d.name == "shf" ? decodeFunnel(d)
                           : d.map(permute, type, type, type);
}

} // namespace tercet::sim
