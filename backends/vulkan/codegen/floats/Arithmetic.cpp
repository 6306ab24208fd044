#include "backends/vulkan/codegen/floats/Ieee.h"
#include "backends/vulkan/codegen/floats/Routine.h"
#include "backends/vulkan/codegen/floats/Unpacked.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;

namespace tercet::vulkan::ieee {
namespace {

template <typename... Reals>
Real call(StringRef name, Real (*body)(Real, Reals...), Real x, Reals... rest) {
  Builder &b = x.getBuilder();
  return {b, callRoutine(b, name, x.getType(), Values{x, rest...},
                         [&](ValueRange given) -> Value {
                           [[maybe_unused]] int next = 0;
                           return std::apply(body,
                                             std::tuple<Real, Reals...>{
                                                 Real(b, given[0]),
                                                 Reals(b, given[++next])...});
                         })};
}

Real withSign(Real model, const Unpacked &magnitude, Bits sign) {
  return model.fromBits(magnitude.round(model.getBuilder(), model.getType()) |
                        sign);
}

/// In [1, 2).
Real getMantissa(Real model, const Unpacked &x) {
  FloatFields fields = model.getFields();
  return model.fromBits(
      (x.significand & ((uint64_t{1} << fields.fraction) - 1)) |
      fields.getPowerOfTwo(0));
}

/// For a number of size less than 128.
Bits roundSmall(Real x) {
  return (x + 128.5).toInteger(x.getFields().width) - 128;
}

/// From a result that is less than one off, and what is left of the operand.
Bits appendStickyBit(Builder &b, Bits result, Bits rest) {
  unsigned width = result.getWidth();
  return (result + rest.shiftRightSigned(width - 1)) << 1 |
         Bits(b, rest.differs(0)).resize(width);
}

/// Adds them scaled up. Adding `magic` moves a subnormal number's bits to or
/// from a normal one's fraction.
Real addSmall(Real x, Real y) {
  FloatFields fields = x.getFields();
  uint64_t least = uint64_t{1} << fields.fraction;
  uint64_t scale = least * fields.fraction;
  Real magic = x.fromBits(x.getBits().getConstant(scale + least));
  auto scaleUp = [&](Real small) {
    Bits size = small.getSize();
    return (x.fromBits(size + magic.getBits()) - magic)
        .onlyIf(size.isBelow(least), x.fromBits(size + scale))
        .withSignOf(small);
  };
  Real sum = scaleUp(x) + scaleUp(y);
  return x.fromBits(((sum.abs() + magic).getBits() - magic.getBits())
                        .onlyIf(sum.abs() < magic, sum.getSize() - scale) |
                    sum.getSign());
}

/// Beside a term that is not small, a subnormal one is lost anyway.
Real buildSum(Real x, Real y) {
  Builder &b = x.getBuilder();
  Value areSmall = ((x.getSize() | y.getSize()) - 1)
                       .isBelow((x.getFields().getSign() >> 2) - 1);
  return {b, computeIf(b, areSmall, [&] { return addSmall(x, y); }, x + y)};
}

Unpacked multiplyExactly(Real x, Real y) {
  Unpacked p = Unpacked::of(x), q = Unpacked::of(y);
  unsigned wide = 2 * x.getFields().width;
  return {p.significand.resize(wide) * q.significand.resize(wide),
          p.exponent + q.exponent};
}

/// Flushing makes a product zero, or NaN if the other factor is infinite.
Real buildProduct(Real x, Real y) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  Real product = x * y;
  uint64_t safe = (uint64_t{1} << fields.fraction) + 1;
  Value isSure = either(
      b, (product.getSize() - safe).isBelow(fields.getInfinity() + 1 - safe),
      x.getSize().min(y.getSize()).equals(0));
  auto recompute = [&] {
    Bits sign = x.getSign() ^ y.getSign();
    Bits larger = x.getSize().max(y.getSize());
    return withSign(x, multiplyExactly(x, y), sign)
        .onlyIf(larger.isBelow(fields.getInfinity()),
                x.fromBits(larger | sign));
  };
  return {b, computeIf(b, negate(b, isSure), recompute, product)};
}

/// The device's estimate is so close that the remainder fits an integer,
/// however its terms wrap.
Real buildQuotient(Real x, Real y) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  int scale = fields.fraction + 2;
  Unpacked p = Unpacked::of(x), q = Unpacked::of(y);
  Real inverse = x.like(1) / getMantissa(x, q);
  Bits quotient = (getMantissa(x, p) * inverse * std::ldexp(1, scale))
                      .toInteger(fields.width);
  Bits rest = (p.significand << scale) - quotient * q.significand;
  Bits error = roundSmall(x.fromInteger(rest) * inverse *
                          std::ldexp(1, -fields.fraction));
  Bits size = Unpacked{appendStickyBit(b, quotient + error,
                                       rest - error * q.significand),
                       p.exponent - q.exponent - (scale + 1)}
                  .round(b, x.getType());

  Value vanishes = either(b, x.isZero(), y.isInfinite());
  Value explodes = either(b, x.isInfinite(), y.isZero());
  size = size.onlyIf(negate(b, vanishes), 0)
             .onlyIf(negate(b, explodes), fields.getInfinity());
  return x.fromBits(size | (x.getSign() ^ y.getSign()))
      .unless(either(b, both(b, vanishes, explodes),
                     either(b, x.isNaN(), y.isNaN())),
              NAN);
}

/// As `buildQuotient`. A reciprocal is never half way between two numbers, and
/// loses at most two bits to being subnormal, so it is simpler to round.
Real buildReciprocal(Real x) {
  FloatFields fields = x.getFields();
  Unpacked p = Unpacked::of(x);
  Real inverse = x.like(1) / getMantissa(x, p);
  Bits estimate =
      (inverse * std::ldexp(1, fields.fraction + 2)).toInteger(fields.width);
  Bits rest = -(estimate * p.significand);
  Bits error = roundSmall(x.fromInteger(rest) * inverse *
                          std::ldexp(1, -fields.fraction));
  Bits floor =
      estimate + error +
      (rest - error * p.significand).shiftRightSigned(fields.width - 1);
  // Less one, as the leading bit carries into it.
  Bits wanted =
      p.exponent.getConstant(fields.bias - fields.fraction - 2) - p.exponent;
  Bits field = wanted.maxSigned(0);
  Bits kept = ((floor >> (field - wanted).resize(fields.width)) + 1) >> 1;
  Bits size = ((field.resize(fields.width) << fields.fraction) + kept)
                  .min(fields.getInfinity())
                  .onlyIf(x.isFinite(), 0);
  size = size.getConstant(fields.getInfinity()).onlyIf(x.isZero(), size);
  return x.fromBits(size | x.getSign()).unless(x.isNaN(), NAN);
}

Real buildRoot(Real x) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  int scale = fields.fraction + 2;
  Unpacked p = Unpacked::of(x);
  Bits exponent = p.exponent - scale, odd = (exponent & 1).resize(fields.width);
  Real mantissa =
      x.fromBits(getMantissa(x, p).getBits() + (odd << fields.fraction));
  Real inverse = mantissa.getReciprocalRoot();
  Bits square = p.significand << (odd + scale);
  Bits root =
      (mantissa * inverse * std::ldexp(1, scale - 1)).toInteger(fields.width);
  root = root + roundSmall(x.fromInteger(square - root * root) * inverse *
                           std::ldexp(1, -scale));
  Unpacked result{appendStickyBit(b, root, square - root * root),
                  exponent.shiftRightSigned(1) - 1};
  return x.fromBits(result.round(b, x.getType()))
      .onlyIf(x.isFinite(), x)
      .unless(x.isNegative(), NAN)
      .unless(x.isZero(), x);
}

Real buildMultiplyAdd(Real x, Real y, Real z) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  int wide = 2 * fields.width, precision = fields.fraction + 1;
  Unpacked product = multiplyExactly(x, y), addend = Unpacked::of(z);
  // Both move to the top, but for two bits, and then the lesser moves down.
  std::array<int, 2> shifts = {wide - 2 - 2 * precision, wide - 2 - precision};
  Bits first = product.exponent - shifts[0];
  Bits second = first.onlyIf(z.isZero(), addend.exponent - shifts[1]);
  Bits exponent = first.maxSigned(second);
  Bits p =
      shiftRightToOdd(b, product.significand << shifts[0], exponent - first);
  Bits q = shiftRightToOdd(b, addend.significand.resize(wide) << shifts[1],
                           exponent - second);
  Bits sign = x.getSign() ^ y.getSign();
  Bits sum = (p + q).onlyIf(sign.equals(z.getSign()), p.max(q) - p.min(q));
  sign = z.getSign().onlyIf(p.isBelow(q), sign).onlyIf(sum.differs(0), 0);

  Value isOrdinary = both(b, both(b, x.isFinite(), y.isFinite()),
                          negate(b, either(b, x.isZero(), y.isZero())));
  return withSign(x, {sum, exponent}, sign)
      .onlyIf(z.isFinite(), z)
      .onlyIf(isOrdinary, add(multiply(x, y), z));
}

Real buildRemainder(Real x, Real y) {
  Builder &b = x.getBuilder();
  Unpacked p = Unpacked::of(x), q = Unpacked::of(y);
  auto reduce = [&](Bits rest) { return rest.min(rest - q.significand); };
  Value steps = b.create<arith::IndexCastOp>(b.getIndexType(),
                                             Value(p.exponent - q.exponent));
  Bits rest(b, forRange(b, 0, steps, 1, Value(reduce(p.significand)),
                        [&](Index, ValueRange before) {
                          return Values{reduce(Bits(b, before[0]) << 1)};
                        })[0]);
  return withSign(x, {rest, q.exponent}, x.getSign())
      .unless(x.getSize().isBelow(y.getSize()), x)
      .onlyIf(x.isFinite(), NAN)
      .unless(either(b, y.isZero(), y.isNaN()), NAN);
}

bool keepsSubnormals(Real x) {
  return x.getBuilder()
      .getBlock()
      ->getParentOp()
      ->getParentOfType<ModuleOp>()
      ->hasAttr(x.isDouble() ? kPreservesF64 : kPreservesF32);
}

} // namespace

Real add(Real x, Real y) {
  return keepsSubnormals(x) ? x + y : call("add", buildSum, x, y);
}

Real multiply(Real x, Real y) {
  return keepsSubnormals(x) ? x * y : call("multiply", buildProduct, x, y);
}

Real divide(Real x, Real y) {
  return matchPattern(x, m_OneFloat()) ? call("reciprocal", buildReciprocal, y)
                                       : call("divide", buildQuotient, x, y);
}

Real squareRoot(Real x) { return call("sqrt", buildRoot, x); }

Real multiplyAdd(Real x, Real y, Real z) {
  return call("fma", buildMultiplyAdd, x, y, z);
}

Real remainder(Real x, Real y) { return call("fmod", buildRemainder, x, y); }

} // namespace tercet::vulkan::ieee
