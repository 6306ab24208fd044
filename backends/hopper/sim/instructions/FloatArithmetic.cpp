// This file is built with -frounding-math, as it sets the host's rounding.

#include "backends/hopper/sim/instructions/Families.h"

#include <cfenv>
#include <cmath>

namespace tercet::sim {
namespace {

/// The modifiers that most instructions share.
struct Mode {
  explicit Mode(Decoder &d)
      : type(d.takeType()), rounding(d.takeRounding().value_or(Rounding::Even)),
        flushes(d.take("ftz")), saturates(d.take("sat")), relu(d.take("relu")) {
    d.require(type.bits >= 16 && type.format != &kTf32 &&
              (type.bits > 16 || rounding == Rounding::Even));
  }

  double read(uint64_t bits) const {
    return type.toReal(flushes ? type.format->flush(bits) : bits);
  }
  uint64_t write(double value) const {
    value = saturates ? clampToUnit(value) : relu && value <= 0 ? 0 : value;
    uint64_t bits = type.format->encode(value);
    return flushes ? type.format->flush(bits) : bits;
  }

  Type type;
  Rounding rounding;
  bool flushes;
  bool saturates;
  bool relu;
};

Action withRounding(Rounding rounding, Action action) {
  if (rounding == Rounding::Even)
    return action;
  int mode = rounding == Rounding::Zero   ? FE_TOWARDZERO
             : rounding == Rounding::Down ? FE_DOWNWARD
                                          : FE_UPWARD;
  return [=](Warp &warp, Mask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

/// `compute` takes floats for f32, and doubles for any other type.
template <int Arity, typename Compute>
Action mapFloats(Decoder &d, Mode mode, Compute compute) {
  auto each = [=](auto... bits) {
    if (mode.type.format == &kF32)
      return mode.write(compute(static_cast<float>(mode.read(bits))...));
    uint64_t result = mode.write(compute(mode.read(bits)...));
    if (mode.type.count == 2)
      result |= mode.write(compute(mode.read(bits >> 16)...)) << 16;
    return result;
  };
  std::array<Type, Arity> types;
  types.fill(mode.type);
  return withRounding(
      mode.rounding,
      std::apply([&](auto... all) { return d.map(each, all...); }, types));
}

Action decodeExtremum(Decoder &d) {
  return mapFloats<2>(
      d, Mode(d),
      [isMax = d.name == "max", keepsNaN = d.take("NaN")](double a, double b) {
        if (std::isnan(a) || std::isnan(b))
          return std::isnan(a) == keepsNaN ? a : b;
        bool isLess = a < b || (a == b && std::signbit(a));
        return isLess == isMax ? b : a;
      });
}

/// Hardware's results are near these, which are rounded to nearest.
Action decodeApproximation(Decoder &d) {
  static const ptx::ByName<double (*)(double)> kFunctions = {
      {"ex2", std::exp2},
      {"lg2", std::log2},
      {"sin", std::sin},
      {"cos", std::cos},
      {"tanh", std::tanh},
      {"sqrt", std::sqrt},
      {"rcp", [](double a) { return 1 / a; }},
      {"rsqrt", [](double a) { return 1 / std::sqrt(a); }},
  };
  auto function = kFunctions.find(d.name);
  d.require(function != kFunctions.end());
  Mode mode(d);
  if (mode.type.format != &kF64 || !mode.flushes)
    return mapFloats<1>(d, mode, function->second);
  // These look only at the upper word, and give only that.
  constexpr uint64_t kUpper = ~uint64_t{0} << 32;
  return d.map(
      [=, compute = function->second](uint64_t a) {
        return mode.write(compute(mode.read(a & kUpper))) & kUpper;
      },
      mode.type);
}

Action decodeDivision(Decoder &d) {
  if (d.takeAny({"approx", "full"}) != "approx")
    return mapFloats<2>(d, Mode(d), std::divides());
  return mapFloats<2>(d, Mode(d), [](double a, double b) {
    // It multiplies by the reciprocal, which is flushed to zero.
    return std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
  });
}

/// These keep the payload of a NaN.
Action decodeSign(Decoder &d) {
  Mode mode(d);
  Type type = mode.type;
  uint64_t sign = type.format->getSignBit();
  if (d.name == "copysign")
    return d.map(
        [=](uint64_t a, uint64_t b) { return (a & sign) | (b & ~sign); }, type,
        type);
  return d.map(
      [=, negates = d.name == "neg"](uint64_t a) {
        uint64_t result = 0;
        for (int shift = 0; shift < type.getBits(); shift += type.bits) {
          uint64_t part = truncate(a >> shift, type.bits);
          part = mode.flushes ? type.format->flush(part) : part;
          result |= (negates ? part ^ sign : part & ~sign) << shift;
        }
        return result;
      },
      type);
}

} // namespace

Action decodeFloatArithmetic(Decoder &d) {
  if (!d.isAmong({"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt",
                  "rsqrt", "ex2", "lg2", "sin", "cos", "tanh", "min", "max",
                  "abs", "neg", "copysign"}) ||
      !d.peekType() || !d.peekType()->format)
    return {};
  if (d.name == "add")
    return mapFloats<2>(d, Mode(d), std::plus());
  if (d.name == "sub")
    return mapFloats<2>(d, Mode(d), std::minus());
  if (d.name == "mul")
    return mapFloats<2>(d, Mode(d), std::multiplies());
  if (d.isAmong({"fma", "mad"}) && d.peekType()->bits == 16)
    return mapFloats<3>(d, Mode(d), fuseForRounding);
  if (d.isAmong({"fma", "mad"}))
    return mapFloats<3>(
        d, Mode(d), [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (d.name == "div")
    return decodeDivision(d);
  if (d.isAmong({"min", "max"}))
    return decodeExtremum(d);
  if (d.isAmong({"abs", "neg", "copysign"}))
    return decodeSign(d);
  if (d.take("approx"))
    return decodeApproximation(d);
  if (d.name == "rcp")
    return mapFloats<1>(d, Mode(d), [](auto a) { return 1 / a; });
  d.require(d.name == "sqrt");
  return mapFloats<1>(d, Mode(d), [](auto a) { return std::sqrt(a); });
}

} // namespace tercet::sim
