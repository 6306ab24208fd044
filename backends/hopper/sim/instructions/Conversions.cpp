#include "backends/hopper/sim/instructions/Families.h"

#include <cmath>

namespace tercet::sim {
namespace {

double roundToWhole(double value, Rounding rounding) {
  return rounding == Rounding::Even   ? std::nearbyint(value)
         : rounding == Rounding::Zero ? std::trunc(value)
         : rounding == Rounding::Down ? std::floor(value)
                                      : std::ceil(value);
}

/// Of one element.
struct Conversion {
  explicit Conversion(Decoder &d)
      : to(d.takeType()), from(d.takeType()),
        rounding(d.take("rna") ? Rounding::Away : d.takeRounding()),
        wholeRounding(d.takeRounding("i")), flushes(d.take("ftz")),
        saturates(d.take("sat")), staysFinite(d.take("satfinite")),
        relu(d.take("relu")) {
    if (!to.format)
      d.require(wholeRounding.has_value() == (from.format != nullptr) &&
                    !rounding,
                "a float needs an integer rounding, and an integer none");
    else if (!from.format ||
             to.format->fractionBits < from.format->fractionBits)
      d.require(rounding || from.format == &kF16, "it needs a rounding");
    d.require(!to.format || to.bits > 8 || staysFinite, "it needs .satfinite");
  }

  uint64_t operator()(uint64_t bits) const {
    if (!from.format)
      return fromInteger(from.toInteger(bits));
    double value =
        from.toReal(flushes && from.format == &kF32 ? kF32.flush(bits) : bits);
    if (wholeRounding)
      value = roundToWhole(value, *wholeRounding);
    return to.format ? toFloat(value) : toInteger(value);
  }

  uint64_t fromInteger(__int128 value) const {
    if (!to.format)
      return to.extend(saturates ? to.clamp(value) : value);
    if (saturates)
      return toFloat(static_cast<double>(value));
    return to.format->encode(value < 0, value < 0 ? -value : value, 0,
                             *rounding,
                             /*saturates=*/false);
  }

  uint64_t toFloat(double value) const {
    value = saturates ? clampToUnit(value) : relu && value <= 0 ? 0 : value;
    uint64_t bits = to.format->encode(value, rounding.value_or(Rounding::Even),
                                      staysFinite);
    return flushes && to.format == &kF32 ? kF32.flush(bits) : bits;
  }

  uint64_t toInteger(double value) const {
    if (std::isnan(value))
      return to.bits == 64 || from.bits == 64
                 ? to.extend(uint64_t{1} << (to.bits - 1))
                 : 0;
    return to.clamp(static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65)));
  }

  Type to;
  Type from;
  std::optional<Rounding> rounding;
  std::optional<Rounding> wholeRounding;
  bool flushes;
  bool saturates;
  bool staysFinite;
  bool relu;
};

} // namespace

Action decodeConversion(Decoder &d) {
  if (d.name != "cvt")
    return {};
  Conversion convert(d);
  Type from = convert.from, to = convert.to;
  d.require(to.count >= from.count);
  if (to.count == 1)
    return d.map(convert, from);
  auto pack = [=](uint64_t high, uint64_t low) {
    return convert(high) << to.bits | truncate(convert(low), to.bits);
  };
  if (from.count == 1)
    return d.map(pack, from, from);
  return d.map([=](uint64_t a) { return pack(a >> from.bits, a); }, from);
}

} // namespace tercet::sim
