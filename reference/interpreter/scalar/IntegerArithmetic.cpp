#include "reference/interpreter/scalar/Operations.h"

#include <algorithm>
#include <bit>

namespace tercet::reference {
namespace {

/// Gives bits that the caller wraps to the type.
using Rule = UInt (*)(ScalarType type, Int a, Int b);

/// For an op that a small change of an operand can change entirely.
template <Rule F>
Scalar erratic(const Operands &x) {
  Scalar result =
      Scalar::ofInteger(x.resultType.wrap(F(x.type, x.a.integer, x.b.integer)));
  return x.a.isExact() && x.b.isExact() ? result : result.loosen();
}

/// For an op whose extremes are at those of its operands.
template <Rule F, bool IsSigned>
Scalar monotonic(const Operands &x) {
  Scalar result = erratic<F>(x);
  if (result.isExact() || x.type.width > 64)
    return result;
  Span a = x.a.getSpan(x.type, IsSigned), b = x.b.getSpan(x.type, IsSigned);
  long double low = 0, high = 0;
  for (long double p : {a.low, a.high})
    for (long double q : {b.low, b.high}) {
      Scalar corner = Scalar::ofInteger(
          x.type.wrap(F(x.type, x.type.wrap(static_cast<Int>(p)),
                        x.type.wrap(static_cast<Int>(q)))));
      long double gap = corner.getNumber(x.type, IsSigned) -
                        result.getNumber(x.type, IsSigned);
      low = std::min(low, gap);
      high = std::max(high, gap);
    }
  return Scalar::near(result.integer, low, high);
}

template <Rule F, bool IsSigned>
Scalar dividing(const Operands &x) {
  return x.b.isExact() && x.b.integer >= 0 ? monotonic<F, IsSigned>(x)
                                           : erratic<F>(x);
}

template <ScalarFunction F>
Scalar shifting(const Operands &x) {
  return x.type.toUnsigned(x.b.integer) < static_cast<UInt>(x.type.width)
             ? F(x)
             : Scalar().loosen(State::Unspecified);
}

/// For `and` and `or`, which one operand can decide.
template <Rule F, int Deciding>
Scalar absorbing(const Operands &x) {
  for (const Scalar *operand : {&x.a, &x.b})
    if (operand->isExact() && operand->integer == Deciding)
      return *operand;
  return erratic<F>(x);
}

Scalar add(const Operands &x) {
  return Scalar::near(x.type.wrap(static_cast<UInt>(x.a.integer) + x.b.integer),
                      x.a.low + x.b.low, x.a.high + x.b.high);
}

Scalar subtract(const Operands &x) {
  return Scalar::near(x.type.wrap(static_cast<UInt>(x.a.integer) - x.b.integer),
                      x.a.low - x.b.high, x.a.high - x.b.low);
}

Scalar multiply(const Operands &x) {
  Scalar result = Scalar::ofInteger(
      x.type.wrap(static_cast<UInt>(x.a.integer) * x.b.integer));
  if (x.a.isExact() && x.b.isExact())
    return result;
  long double a = x.a.getNumber(x.type, true), b = x.b.getNumber(x.type, true);
  long double low = 0, high = 0;
  for (long double p : {x.a.low, x.a.high})
    for (long double q : {x.b.low, x.b.high}) {
      if (!(std::abs(a * q) + std::abs(b * p) + std::abs(p * q) < 0x1p63L))
        return result.loosen();
      low = std::min(low, a * q + b * p + p * q);
      high = std::max(high, a * q + b * p + p * q);
    }
  return Scalar::near(result.integer, low, high);
}

UInt divideSigned(ScalarType, Int a, Int b) {
  return b == 0 ? 0 : b == -1 ? -static_cast<UInt>(a) : a / b;
}
UInt remainderSigned(ScalarType, Int a, Int b) {
  return b == 0 || b == -1 ? 0 : a % b;
}
UInt divideUnsigned(ScalarType t, Int a, Int b) {
  return b == 0 ? 0 : t.toUnsigned(a) / t.toUnsigned(b);
}
UInt remainderUnsigned(ScalarType t, Int a, Int b) {
  return b == 0 ? 0 : t.toUnsigned(a) % t.toUnsigned(b);
}
UInt divideDown(ScalarType t, Int a, Int b) {
  return divideSigned(t, a, b) -
         (remainderSigned(t, a, b) != 0 && (a < 0) != (b < 0));
}
UInt divideUp(ScalarType t, Int a, Int b) {
  return divideSigned(t, a, b) +
         (remainderSigned(t, a, b) != 0 && (a < 0) == (b < 0));
}
UInt divideUpUnsigned(ScalarType t, Int a, Int b) {
  return divideUnsigned(t, a, b) + (remainderUnsigned(t, a, b) != 0);
}

/// The upper half of the product, by shifting and adding.
UInt multiplyHighUnsigned(ScalarType t, Int a, Int b) {
  UInt high = 0, factor = t.toUnsigned(a);
  for (int bit = 0; bit < t.width; ++bit)
    high = (b >> bit & 1) != 0
               ? (high >> 1) + (factor >> 1) + (high & factor & 1)
               : high >> 1;
  return high;
}
UInt multiplyHighSigned(ScalarType t, Int a, Int b) {
  return multiplyHighUnsigned(t, a, b) - (a < 0 ? b : 0) - (b < 0 ? a : 0);
}

Scalar power(const Operands &x) {
  // A negative exponent divides 1 by the power.
  if (x.b.integer < 0 && x.a.integer == 0)
    return Scalar().loosen(State::Unspecified);
  return erratic<[](ScalarType, Int base, Int exponent) -> UInt {
    if (exponent < 0 && base != 1 && base != -1)
      return 0;
    UInt result = 1, square = base;
    for (UInt rest = exponent; rest != 0; rest >>= 1, square *= square)
      if ((rest & 1) != 0)
        result *= square;
    return result;
  }>(x);
}

UInt countLeadingZeros(ScalarType t, Int a, Int) {
  int count = 0;
  while (count < t.width && (a >> (t.width - 1 - count) & 1) == 0)
    ++count;
  return count;
}
UInt countTrailingZeros(ScalarType t, Int a, Int) {
  int count = 0;
  while (count < t.width && (a >> count & 1) == 0)
    ++count;
  return count;
}
UInt countOnes(ScalarType t, Int a, Int) {
  return std::popcount(static_cast<uint64_t>(t.toUnsigned(a))) +
         std::popcount(static_cast<uint64_t>(t.toUnsigned(a) >> 64));
}

UInt bitAnd(ScalarType, Int a, Int b) { return a & b; }
UInt bitOr(ScalarType, Int a, Int b) { return a | b; }
UInt bitXor(ScalarType, Int a, Int b) { return a ^ b; }
UInt shiftLeft(ScalarType, Int a, Int b) { return static_cast<UInt>(a) << b; }
UInt shiftSigned(ScalarType, Int a, Int b) { return a >> b; }
UInt shiftUnsigned(ScalarType t, Int a, Int b) { return t.toUnsigned(a) >> b; }
UInt minSigned(ScalarType, Int a, Int b) { return std::min(a, b); }
UInt maxSigned(ScalarType, Int a, Int b) { return std::max(a, b); }
UInt minUnsigned(ScalarType, Int a, Int b) { return std::min<UInt>(a, b); }
UInt maxUnsigned(ScalarType, Int a, Int b) { return std::max<UInt>(a, b); }
UInt magnitude(ScalarType, Int a, Int) {
  return a < 0 ? -static_cast<UInt>(a) : a;
}
UInt carry(ScalarType t, Int a, Int b) {
  return t.toUnsigned(a) > t.toUnsigned(~b);
}

} // namespace

void addIntegerArithmetic(ScalarFunctions &table) {
  table.insert({
      {"arith.addi", add},
      {"arith.addui_extended", add},
      {"arith.addui_extended 1", erratic<carry>},
      {"arith.subi", subtract},
      {"arith.muli", multiply},
      {"arith.mulsi_extended", multiply},
      {"arith.mulsi_extended 1", erratic<multiplyHighSigned>},
      {"arith.mului_extended", multiply},
      {"arith.mului_extended 1", erratic<multiplyHighUnsigned>},
      {"arith.divsi", dividing<divideSigned, true>},
      {"arith.divui", dividing<divideUnsigned, false>},
      {"arith.floordivsi", dividing<divideDown, true>},
      {"arith.ceildivsi", dividing<divideUp, true>},
      {"arith.ceildivui", dividing<divideUpUnsigned, false>},
      {"arith.remsi", erratic<remainderSigned>},
      {"arith.remui", erratic<remainderUnsigned>},
      {"arith.andi", absorbing<bitAnd, 0>},
      {"arith.ori", absorbing<bitOr, -1>},
      {"arith.xori", erratic<bitXor>},
      {"arith.shli", shifting<erratic<shiftLeft>>},
      {"arith.shrsi", shifting<dividing<shiftSigned, true>>},
      {"arith.shrui", shifting<dividing<shiftUnsigned, false>>},
      {"arith.minsi", monotonic<minSigned, true>},
      {"arith.maxsi", monotonic<maxSigned, true>},
      {"arith.minui", monotonic<minUnsigned, false>},
      {"arith.maxui", monotonic<maxUnsigned, false>},
      {"math.absi", erratic<magnitude>},
      {"math.ipowi", power},
      {"math.ctlz", erratic<countLeadingZeros>},
      {"math.cttz", erratic<countTrailingZeros>},
      {"math.ctpop", erratic<countOnes>},
  });
}

} // namespace tercet::reference
