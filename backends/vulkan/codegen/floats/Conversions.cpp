#include "backends/vulkan/codegen/floats/Ieee.h"
#include "backends/vulkan/codegen/floats/Routine.h"
#include "backends/vulkan/codegen/floats/Unpacked.h"

using namespace mlir;

namespace tercet::vulkan::ieee {
namespace {

/// Between f16 and f32: the fraction's extra bits, and the exponent's extra
/// bias in its place.
constexpr int kExtraBits = 13;
constexpr uint64_t kExtraBias = (127 - 15) << 23;

Value extendHalf(Real x) {
  Builder &b = x.getBuilder();
  Bits size = x.getSize().resize(32);
  Bits normal = (size << kExtraBits) + kExtraBias;
  Real whole(b, b.create<arith::SIToFPOp>(b.getF32Type(), size));
  Bits bits = (whole * 0x1p-24)
                  .getBits()
                  .onlyIf(size.isBelow(1 << 10),
                          normal.onlyIf(x.isFinite(), normal + kExtraBias));
  return (bits | x.getSign().resize(32) << 16).as(b.getF32Type());
}

Value truncateToHalf(Real x) {
  Builder &b = x.getBuilder();
  FloatFields half(b.getF16Type());
  Bits size = x.getSize();
  Bits normal = (size - kExtraBias + (size >> kExtraBits & 1) +
                 ((1 << (kExtraBits - 1)) - 1)) >>
                kExtraBits;
  // In this sum, the last place is worth the least subnormal f16.
  Bits subnormal = (x.abs() + 0.5).getBits() - x.like(0.5).getBits();
  Bits bits =
      subnormal.onlyIf(x.abs() < 0x1p-14, normal.min(half.getInfinity()))
          .onlyIf(negate(b, x.isNaN()), half.getNaN());
  return (bits | x.getSign() >> 16).resize(16).as(b.getF16Type());
}

Value assemble(Bits size, Value isNegative, Type type) {
  FloatFields fields(type);
  return (size | fields.getSign())
      .onlyIf(isNegative, size)
      .resize(fields.width)
      .as(type);
}

Value convertWide(Real x, Type type) {
  Builder &b = x.getBuilder();
  FloatFields fields(type);
  return assemble(Unpacked::of(x)
                      .round(b, type)
                      .onlyIf(x.isFinite(), fields.getInfinity())
                      .onlyIf(negate(b, x.isNaN()), fields.getNaN()),
                  x.isNegative(), type);
}

} // namespace

Real convert(Real x, Type type) {
  Builder &b = x.getBuilder();
  if (x.getType().isBF16())
    x = {b, (x.getBits().resize(32) << 16).as(b.getF32Type())};
  if (x.getType().isF16() && !type.isF32())
    x = convert(x, b.getF32Type());
  if (x.getType() == type)
    return x;
  return {b, callRoutine(b, "convert", type, Value(x), [&](ValueRange given) {
            Real source(b, given[0]);
            if (x.getType().isF16())
              return extendHalf(source);
            return x.getType().isF32() && type.isF16()
                       ? truncateToHalf(source)
                       : convertWide(source, type);
          })};
}

Real fromInteger(Builder &b, Value integer, bool isSigned, Type type) {
  auto body = [&](ValueRange given) {
    Bits bits(b, given[0]);
    bits = bits.resize(llvm::PowerOf2Ceil(std::max(bits.getWidth(), 32U)),
                       isSigned);
    Value isNegative = isSigned ? bits.isBelowSigned(0) : flag(b, false);
    Unpacked magnitude{(-bits).onlyIf(isNegative, bits),
                       bits.resize(32).getConstant(0)};
    return assemble(magnitude.round(b, type), isNegative, type);
  };
  return {b,
          callRoutine(b, isSigned ? "sitofp" : "uitofp", type, integer, body)};
}

Value toWideInteger(Real x, unsigned width) {
  Unpacked parts = Unpacked::of(x);
  auto clamp = [&](Bits shift) {
    return shift.maxSigned(0).min(width - 1).resize(width);
  };
  Bits size = parts.significand.resize(width) << clamp(parts.exponent) >>
              clamp(-parts.exponent);
  return (-size).onlyIf(x.isNegative(), size);
}

} // namespace tercet::vulkan::ieee
