#include "backends/vulkan/codegen/floats/Functions.h"
#include "backends/vulkan/codegen/floats/Routine.h"
#include "backends/vulkan/codegen/floats/Unpacked.h"

#include <numbers>

using namespace mlir;

namespace tercet::vulkan::functions {
namespace {

constexpr long double kPi = std::numbers::pi_v<long double>;

/// The bits of 2 / pi after the point, as far as the largest f64 needs.
constexpr llvm::StringLiteral kTwoOverPi =
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561"
    "b7246e3a424dd2e006492eea09d1921cfe1deb1cb129a73ee88235f52ebb4484"
    "e99c7026b45f7e413991d639835339f49c845f8bbdf9283b1ff897ffde05980f"
    "ef2f118b5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d7527bac7ebe5f17b"
    "3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b6bab";

/// Those bits in words of the width of `x`, counted from 1. Word 0 is zero.
Bits lookUpWord(Real x, Bits position) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  auto body = [&](ValueRange given) -> Value {
    APInt table(4 * kTwoOverPi.size(), kTwoOverPi, 16);
    Bits word = Bits(b, given[0]).resize(fields.width).getConstant(0);
    for (int i = 1; i <= (fields.bias - fields.fraction) / fields.width + 4;
         ++i)
      word = word.onlyIf(
          Bits(b, given[0]).differs(i),
          table.extractBitsAsZExtValue(fields.width,
                                       table.getBitWidth() - i * fields.width));
    return word;
  };
  return {b, callRoutine(b, "two_over_pi", b.getIntegerType(fields.width),
                         Value(position), body)};
}

/// The size of `x` in quarter turns, modulo 4, with all but 2 bits of an
/// integer twice its width after the point. Only three words of 2 / pi bear on
/// that.
Bits countQuarterTurns(Real x) {
  unsigned width = x.getFields().width, wide = 2 * width;
  Unpacked parts = Unpacked::of(x);
  Bits start = parts.exponent + (width - 2);
  Bits first = start >> llvm::Log2_32(width);
  Bits shift = (start & (width - 1)).resize(width);
  SmallVector<Bits> words, window;
  for (int i = 0; i < 4; ++i)
    words.push_back(lookUpWord(x, first + i));
  for (int i = 0; i < 3; ++i)
    window.push_back(
        (words[i] << shift | words[i + 1] >> 1 >> (shift ^ (width - 1)))
            .resize(wide));
  Bits significand = parts.significand.resize(wide);
  return significand * (window[0] << width | window[1]) +
         (significand * window[2] >> width);
}

/// The size of a number is `quadrant * pi / 2 + r`, with `|r| <= pi / 4`.
struct Angle {
  static Angle of(Real x) {
    Builder &b = x.getBuilder();
    Bits turns = countQuarterTurns(x);
    int wide = static_cast<int>(turns.getWidth());
    Real rest = ieee::fromInteger(b, turns << 2, true, x.getType()) *
                std::ldexp(kPi / 2, -wide);
    Value isReduced = x.abs() < kPi / 4;
    Real r = x.abs().onlyIf(isReduced, rest).onlyIf(x.isFinite(), NAN);
    Real z = r * r;
    auto getTerm = [](int power) {
      return alternate(power / 2) / getFactorial(power);
    };
    return {
        (((turns >> (wide - 3)).resize(32) + 1) >> 1)
            .onlyIf(negate(b, isReduced), 0),
        (r * z).multiplyAdd(
            sumSeries(z, 4, 8, [&](int n) { return getTerm(2 * n + 3); }), r),
        sumSeries(z, 6, 9, [&](int n) { return getTerm(2 * n); })};
  }

  /// After so many more quarter turns.
  Real getSine(int turns) const {
    Bits total = quadrant + turns;
    Real value = cosine.onlyIf(total.resize(1), sine);
    return value.unless((total >> 1).resize(1), -value);
  }

  Bits quadrant;
  /// Of `r`.
  Real sine, cosine;
};

/// An odd function of `x`, from its value for the size of `x`.
Real makeOdd(Real x, Real value) {
  return unlessTiny(x, value.unless(x.isNegative(), -value));
}

Real getOtherSide(Real x) { return ieee::squareRoot((-x + 1) * (x + 1)); }

} // namespace

Real sin(Real x) { return makeOdd(x, Angle::of(x).getSine(0)); }
Real cos(Real x) { return Angle::of(x).getSine(1); }

Real tan(Real x) {
  Angle angle = Angle::of(x);
  return makeOdd(x, ieee::divide(angle.getSine(0), angle.getSine(1)));
}

Real atan2(Real y, Real x) {
  Builder &b = x.getBuilder();
  Bits rise = y.getSize(), run = x.getSize();
  Real ratio =
      ieee::divide(x.fromBits(rise.min(run)), x.fromBits(rise.max(run)))
          .unless(rise.equals(run), x.like(0).onlyIf(x.isZero(), 1));
  Value isShifted = ratio > std::numbers::sqrt2 - 1;
  Real t = ieee::divide(ratio - 1, ratio + 1).onlyIf(isShifted, ratio);
  Real z = t * t;
  Real angle = (t * z).multiplyAdd(
      sumSeries(z, 9, 20, [](int n) { return -alternate(n) / (2 * n + 3); }),
      t);
  angle = unlessTiny(ratio, angle.unless(isShifted, angle + kPi / 4));
  angle = angle.unless(run.isBelow(rise), -angle + kPi / 2);
  return angle.unless(x.isNegative(), -angle + kPi)
      .withSignOf(y)
      .unless(either(b, x.isNaN(), y.isNaN()), NAN);
}

Real atan(Real x) { return atan2(x, x.like(1)); }
Real asin(Real x) { return atan2(x, getOtherSide(x)); }
Real acos(Real x) { return atan2(getOtherSide(x), x); }

} // namespace tercet::vulkan::functions
