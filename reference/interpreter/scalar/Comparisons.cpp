// Comparisons, classification and selection.

#include "reference/interpreter/scalar/Operations.h"

namespace tercet::reference {
namespace {

/// How two values relate. A predicate is a set of these.
enum Relation : unsigned {
  kLess = 1,
  kEqual = 2,
  kGreater = 4,
  kUnordered = 8
};

Scalar decide(unsigned predicate, unsigned actual, unsigned possible) {
  Scalar result = Scalar::ofBool((predicate & actual) != 0);
  return (possible & predicate) != 0 && (possible & ~predicate) != 0
             ? result.loosen()
             : result;
}

template <typename T>
unsigned relate(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

template <typename Bounds>
unsigned relateBounds(const Bounds &a, const Bounds &b) {
  return (a.low < b.high ? kLess : 0) | (a.high > b.low ? kGreater : 0) |
         (a.low <= b.high && b.low <= a.high ? kEqual : 0);
}

template <unsigned Predicate, bool IsSigned>
Scalar compareIntegers(const Operands &x) {
  unsigned actual = IsSigned ? relate(x.a.integer, x.b.integer)
                             : relate<UInt>(x.a.integer, x.b.integer);
  return decide(Predicate, actual,
                x.a.isExact() && x.b.isExact()
                    ? actual
                    : relateBounds(x.a.getSpan(x.type, IsSigned),
                                   x.b.getSpan(x.type, IsSigned)));
}

template <unsigned Predicate>
Scalar compareFloats(const Operands &x) {
  Scalar a = x.a.round(*x.type.format), b = x.b.round(*x.type.format);
  unsigned possible = a.mayBeNaN || b.mayBeNaN ? kUnordered : 0;
  // Comparing a value with itself asks only whether it is NaN.
  if (a.mayBeNumber() && b.mayBeNumber())
    possible |= &x.a == &x.b ? kEqual : relateBounds(a, b);
  return decide(Predicate, relate(a.real, b.real), possible);
}

enum Kind : unsigned { kTiny = 1, kNormal = 2, kInfinite = 4, kNaN = 8 };

template <unsigned Predicate>
Scalar classify(const Operands &x) {
  const FloatFormat &format = *x.type.format;
  double leastNormal = std::ldexp(format.getSpacing(0), format.fractionBits);
  auto getKind = [&](double value) -> unsigned {
    return std::isnan(value)               ? kNaN
           : std::isinf(value)             ? kInfinite
           : std::abs(value) < leastNormal ? kTiny
                                           : kNormal;
  };
  Scalar a = x.a.round(format);
  unsigned possible = a.mayBeNaN ? kNaN : 0;
  if (a.mayBeNumber())
    for (double value : {a.low, a.high, 0.0, leastNormal, -leastNormal})
      if (a.low <= value && value <= a.high)
        possible |= getKind(value);
  return decide(Predicate, getKind(a.real), possible);
}

Scalar select(const Operands &x) {
  const Scalar &chosen = x.a.integer != 0 ? x.b : x.c;
  const Scalar &other = x.a.integer != 0 ? x.c : x.b;
  Scalar result = x.a.isExact() ? chosen : chosen.join(x.resultType, other);
  result.dependOn(chosen.state);
  result.dependOn(x.a.state);
  // Both sides are computed, and so checked.
  if (other.state == State::Failed)
    result.dependOn(other.state);
  return result;
}

} // namespace

void addComparisons(ScalarFunctions &table) {
  constexpr unsigned kOrdered = kLess | kEqual | kGreater;
  table.insert({
      {"arith.cmpi eq", compareIntegers<kEqual, true>},
      {"arith.cmpi ne", compareIntegers<kLess | kGreater, true>},
      {"arith.cmpi slt", compareIntegers<kLess, true>},
      {"arith.cmpi sle", compareIntegers<kLess | kEqual, true>},
      {"arith.cmpi sgt", compareIntegers<kGreater, true>},
      {"arith.cmpi sge", compareIntegers<kGreater | kEqual, true>},
      {"arith.cmpi ult", compareIntegers<kLess, false>},
      {"arith.cmpi ule", compareIntegers<kLess | kEqual, false>},
      {"arith.cmpi ugt", compareIntegers<kGreater, false>},
      {"arith.cmpi uge", compareIntegers<kGreater | kEqual, false>},
      {"arith.cmpf false", compareFloats<0>},
      {"arith.cmpf oeq", compareFloats<kEqual>},
      {"arith.cmpf one", compareFloats<kLess | kGreater>},
      {"arith.cmpf olt", compareFloats<kLess>},
      {"arith.cmpf ole", compareFloats<kLess | kEqual>},
      {"arith.cmpf ogt", compareFloats<kGreater>},
      {"arith.cmpf oge", compareFloats<kGreater | kEqual>},
      {"arith.cmpf ord", compareFloats<kOrdered>},
      {"arith.cmpf uno", compareFloats<kUnordered>},
      {"arith.cmpf ueq", compareFloats<kUnordered | kEqual>},
      {"arith.cmpf une", compareFloats<kUnordered | kLess | kGreater>},
      {"arith.cmpf ult", compareFloats<kUnordered | kLess>},
      {"arith.cmpf ule", compareFloats<kUnordered | kLess | kEqual>},
      {"arith.cmpf ugt", compareFloats<kUnordered | kGreater>},
      {"arith.cmpf uge", compareFloats<kUnordered | kGreater | kEqual>},
      {"arith.cmpf true", compareFloats<kUnordered | kOrdered>},
      {"math.isfinite", classify<kTiny | kNormal>},
      {"math.isinf", classify<kInfinite>},
      {"math.isnan", classify<kNaN>},
      {"math.isnormal", classify<kNormal>},
      {"arith.select", select},
  });
}

} // namespace tercet::reference
