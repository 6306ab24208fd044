#include "backends/vulkan/codegen/floats/Ieee.h"

#include <cmath>

using namespace mlir;

namespace tercet::vulkan::ieee {

static Value areUnordered(Real x, Real y) {
  return x.fromBits(x.getSize().max(y.getSize())).isNaN();
}

Value compare(arith::CmpFPredicate predicate, Real x, Real y) {
  using enum arith::CmpFPredicate;
  Builder &b = x.getBuilder();
  auto getRank = [](Real number) {
    return (-number.getSize()).onlyIf(number.isNegative(), number.getSize());
  };
  Bits p = getRank(x), q = getRank(y);
  auto is = [&](auto... some) { return ((predicate == some) || ...); };
  Value holds = is(OEQ, UEQ)   ? p.equals(q)
                : is(ONE, UNE) ? p.differs(q)
                : is(OLT, ULT) ? p.isBelowSigned(q)
                : is(OGT, UGT) ? q.isBelowSigned(p)
                : is(OLE, ULE) ? negate(b, q.isBelowSigned(p))
                : is(OGE, UGE) ? negate(b, p.isBelowSigned(q))
                               : flag(b, is(ORD, AlwaysTrue));
  return is(UEQ, UNE, ULT, UGT, ULE, UGE, UNO, AlwaysTrue)
             ? either(b, holds, areUnordered(x, y))
             : both(b, holds, negate(b, areUnordered(x, y)));
}

Real getExtremum(Real x, Real y, bool isMaximum) {
  auto getRank = [](Real number) {
    Bits bits = number.getBits();
    return bits ^ (bits.shiftRightSigned(bits.getWidth() - 1) >> 1);
  };
  Value isLess = getRank(x).isBelowSigned(getRank(y));
  return (isMaximum ? y.onlyIf(isLess, x) : x.onlyIf(isLess, y))
      .unless(areUnordered(x, y), NAN);
}

Real roundToWhole(Real x, Rounding rounding) {
  Builder &b = x.getBuilder();
  // From here on, every number is whole.
  double magic = std::ldexp(1, x.getFields().fraction);
  Real size = x.abs(), whole = size + magic - magic;
  if (rounding != Rounding::Even)
    whole = whole.unless(size < whole, whole - 1);
  Value isInexact = whole.getBits().differs(size.getBits());
  if (rounding == Rounding::Away)
    whole = whole.onlyIf(size - whole < 0.5, whole + 1);
  else if (rounding == Rounding::Down)
    whole = whole.unless(both(b, isInexact, x.isNegative()), whole + 1);
  else if (rounding == Rounding::Up)
    whole =
        whole.unless(both(b, isInexact, negate(b, x.isNegative())), whole + 1);
  return whole.withSignOf(x).onlyIf(size < magic, x);
}

} // namespace tercet::vulkan::ieee
