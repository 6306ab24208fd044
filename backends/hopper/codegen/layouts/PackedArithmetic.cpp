#include "backends/hopper/codegen/layouts/PackedArithmetic.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

constexpr uint64_t kEachHalf = 0x00010001, kEachByte = 0x01010101;

const llvm::fltSemantics &getFormat(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

int getFractionBits(Type type) {
  return static_cast<int>(APFloat::semanticsPrecision(getFormat(type))) - 1;
}

/// `number` in both halves.
uint64_t encodePair(double number, Type type) {
  return FloatAttr::get(type, number)
             .getValue()
             .bitcastToAPInt()
             .getZExtValue() *
         kEachHalf;
}

Bits shiftLeft(Bits word, int64_t distance) {
  return distance < 0 ? word >> -distance : word << distance;
}

Bits permute(Builder &b, Bits low, Bits high, int64_t selector) {
  return compute(b, "prmt.b32", Values{low, high, toInt32(b, selector)});
}

Bits computePair(Builder &b, const char *opcode, Type type, Bits x, Value y) {
  return compute(b, opcode + (".rn" + spellPair(type)), Values{x, y});
}

Value makeWord(Builder &b, uint64_t bits) {
  return toInt32(b, static_cast<int32_t>(bits));
}

/// `word & mask ^ flipped`. ptxas would make one instruction of those two, but
/// load a constant anew for each.
Bits maskAndFlip(Builder &b, Bits word, uint64_t mask, uint64_t flipped) {
  constexpr int64_t kTable = (0xF0 & 0xCC) ^ 0xAA;
  return compute(b, "lop3.b32",
                 Values{word, makeWord(b, mask), makeWord(b, flipped)},
                 ", " + Twine(kTable));
}

/// In the fraction of a float whose last place is worth 1, an integer's bits
/// keep their values.
Bits unpackIntegers(Builder &b, Bits word, int width, bool isUnsigned,
                    Type to) {
  double offset = std::ldexp(1, getFractionBits(to));
  uint64_t magic = encodePair(offset, to), top = uint64_t{1} << (width - 1);
  if (width <= getFractionBits(to)) {
    uint64_t bias = isUnsigned ? 0 : top;
    return computePair(
        b, "sub", to,
        maskAndFlip(b, word, (2 * top - 1) * kEachHalf,
                    magic | bias * kEachHalf),
        makeWord(b, encodePair(offset + static_cast<double>(bias), to)));
  }
  // A byte is one bit too long for bf16. In the exponent, that bit doubles the
  // offset that is taken away.
  Bits low = maskAndFlip(b, word, (top - 1) * kEachHalf, magic);
  Bits sign = maskAndFlip(b, word, top * kEachHalf,
                          magic | isUnsigned * top * kEachHalf);
  Bits difference = computePair(b, "sub", to, low, sign);
  return isUnsigned ? computePair(b, "add", to, difference, makeWord(b, magic))
                    : difference;
}

/// With its fields moved to those of a wider float, a number is off by the
/// difference of the two biases, even if it is subnormal.
Bits unpackFloats(Builder &b, Field fields, Type from, bool mayBeNaN, Type to) {
  auto [word, bit] = fields;
  int64_t sign = from.getIntOrFloatBitWidth() - 1;
  int64_t shift = getFractionBits(to) - getFractionBits(from);
  Bits size = shiftLeft(word, shift - bit) &
              (((uint64_t{1} << sign) - 1) << shift) * kEachHalf;
  int64_t spare = 15 - sign - shift;
  if (APFloat::semanticsHasNaN(getFormat(from)) && spare > 0 &&
      (mayBeNaN || APFloat::semanticsHasInf(getFormat(from)))) {
    // Only what is not finite carries, and then fills the exponent.
    int64_t last =
        APFloat::semanticsHasInf(getFormat(from)) ? getFractionBits(to) : shift;
    Bits carry = (size + (kEachHalf << last)) & kEachHalf << (sign + shift);
    size = size + Value(carry * ((1 << spare) - 1));
  }
  Bits pair = size | Value(shiftLeft(word, 15 - sign - bit) & kEachHalf << 15);
  int exponent = APFloat::semanticsMinExponent(getFormat(from)) -
                 APFloat::semanticsMinExponent(getFormat(to));
  return exponent == 0
             ? pair
             : computePair(
                   b, "mul", to, pair,
                   makeWord(b, encodePair(std::ldexp(1, exponent), to)));
}

Bits subtractBytes(Bits x, Bits y) {
  constexpr uint64_t kTops = 0x80 * kEachByte;
  return ((x | kTops) - Value(y & ~kTops)) ^
         Value((x ^ Value(y) ^ kTops) & kTops);
}

} // namespace

std::string spellPair(Type type) {
  return type.isBF16() ? ".bf16x2" : ".f16x2";
}

Field gatherFields(Builder &b, ArrayRef<Field> fields) {
  int64_t stride = 32 / std::ssize(fields);
  if (llvm::all_of(llvm::enumerate(fields), [&](auto each) {
        return Value(each.value().word) == Value(fields[0].word) &&
               each.value().bit ==
                   fields[0].bit + stride * static_cast<int64_t>(each.index());
      }))
    return fields[0];
  auto join = [&](Field low, Field high) {
    // Whole bytes move, so nibbles must be in the same half of theirs.
    auto select = [](int64_t bit) { return bit / 8 | (bit / 8 + 1) % 4 << 4; };
    return permute(b, low.word >> low.bit % 8, high.word >> high.bit % 8,
                   select(low.bit) | (select(high.bit) + 0x44) << 8);
  };
  if (fields.size() == 2)
    return {join(fields[0], fields[1]), 0};
  return {permute(b, join(fields[0], fields[1]), join(fields[2], fields[3]),
                  0x6420),
          0};
}

bool canUnpack(Type from, Type to) {
  if (from == to)
    return true;
  if (to.isInteger())
    return from.isInteger(4);
  return to.getIntOrFloatBitWidth() == 16 &&
         (from.isInteger(4) || from.isInteger(8) ||
          isa<Float4E2M1FNType, Float6E2M3FNType, Float6E3M2FNType,
              Float8E4M3FNType, Float8E5M2Type>(from));
}

Bits unpack(Builder &b, Field fields, Type from, bool isUnsigned, bool mayBeNaN,
            Type to) {
  if (from == to)
    return fields.word;
  if (isa<FloatType>(from))
    return unpackFloats(b, fields, from, mayBeNaN, to);
  Bits word = fields.word >> fields.bit;
  if (!to.isInteger())
    return unpackIntegers(b, word,
                          static_cast<int>(from.getIntOrFloatBitWidth()),
                          isUnsigned, to);
  Bits nibbles = word & 0x0F * kEachByte;
  return isUnsigned ? nibbles
                    : ((nibbles ^ 0x08 * kEachByte) + 0x78 * kEachByte) ^
                          0x80 * kEachByte;
}

bool canCombine(Operation *op, Type type) {
  return isa<arith::SubFOp, arith::SubIOp>(op) ||
         (!type.isInteger() &&
          isa<arith::AddFOp, arith::AddIOp, arith::MulFOp, arith::MulIOp>(op));
}

Bits combine(Builder &b, Operation *op, Bits x, Bits y, Type type) {
  if (type.isInteger())
    return subtractBytes(x, y);
  return computePair(b,
                     isa<arith::SubFOp, arith::SubIOp>(op)   ? "sub"
                     : isa<arith::AddFOp, arith::AddIOp>(op) ? "add"
                                                             : "mul",
                     type, x, y);
}

} // namespace tercet::hopper
