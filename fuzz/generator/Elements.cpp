#include "fuzz/generator/Elements.h"

#include "compiler/ir/Program.h"

#include "mlir/IR/Builders.h"

#include <cmath>

using namespace mlir;

namespace tercet::fuzz {
namespace {

constexpr uint64_t kE8M0Bias = 127;

uint64_t encode(Type type, double number) {
  APFloat value(number);
  bool isInexact = false;
  value.convert(cast<FloatType>(type).getFloatSemantics(),
                APFloat::rmNearestTiesToEven, &isInexact);
  return value.bitcastToAPInt().getZExtValue();
}

uint64_t drawSpecial(Random &random, Type type) {
  const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
  bool isNegative = random() % 2;
  std::array values = {APFloat::getZero(format, isNegative),
                       APFloat::getSmallest(format, isNegative),
                       APFloat::getSmallestNormalized(format, isNegative),
                       APFloat::getLargest(format, isNegative),
                       APFloat::getInf(format, isNegative),
                       APFloat::getQNaN(format)};
  return values[random() % values.size()].bitcastToAPInt().getZExtValue();
}

/// Whole numbers from `-size` to `size`.
int64_t drawWhole(Random &random, int64_t size) {
  return static_cast<int64_t>(random() % (2 * size + 1)) - size;
}

} // namespace

SmallVector<Type> listElementTypes(MLIRContext *context) {
  mlir::Builder b(context);
  return {b.getF32Type(),
          b.getI32Type(),
          b.getF16Type(),
          b.getI8Type(),
          b.getBF16Type(),
          b.getF64Type(),
          b.getI64Type(),
          b.getI16Type(),
          b.getI4Type(),
          b.getI1Type(),
          b.getType<Float8E4M3FNType>(),
          b.getType<Float4E2M1FNType>(),
          b.getType<Float8E5M2Type>(),
          b.getType<Float6E2M3FNType>(),
          b.getType<Float6E3M2FNType>(),
          b.getType<Float8E4M3FNUZType>(),
          b.getType<Float8E5M2FNUZType>(),
          b.getType<Float8E8M0FNUType>()};
}

uint64_t drawElement(Random &random, Type type, Mode mode) {
  unsigned width = type.getIntOrFloatBitWidth();
  uint64_t anyBits = random() & llvm::maskTrailingOnes<uint64_t>(width);
  if (type.isInteger())
    return width <= 8 || mode == Mode::Special
               ? anyBits
               : drawWhole(random, mode == Mode::Exact ? 4 : 1000) &
                     llvm::maskTrailingOnes<uint64_t>(width);
  if (mode == Mode::Special && random() % 64 == 0)
    return width <= 8 ? anyBits : drawSpecial(random, type);
  if (isa<Float8E8M0FNUType>(type))
    return kE8M0Bias + drawWhole(random, 2);
  if (mode == Mode::Exact)
    return encode(type, static_cast<double>(drawWhole(random, 3)));
  // The sum of two uniform numbers is near enough to normal, on every platform.
  constexpr int64_t kSteps = int64_t{1} << 52;
  return encode(type, 2.0 *
                          static_cast<double>(drawWhole(random, kSteps) +
                                              drawWhole(random, kSteps)) /
                          kSteps);
}

uint64_t drawScale(Random &random, Type type, Mode mode) {
  if (isa<Float8E8M0FNUType>(type)) {
    constexpr std::array<uint64_t, 5> kEdges = {0, 1, 150, 254, 255};
    return mode == Mode::Special && random() % 32 == 0
               ? kEdges[random() % kEdges.size()]
               : drawElement(random, type, Mode::Exact);
  }
  if (mode == Mode::Exact)
    return encode(type,
                  std::ldexp(1.0, static_cast<int>(drawWhole(random, 1))));
  if (mode == Mode::Special && random() % 64 == 0)
    return encode(type, std::array{0.0, 1e-40, -3e38, HUGE_VAL,
                                   std::nan("")}[random() % 5]);
  return drawElement(random, type, Mode::Realistic);
}

std::vector<char> pack(Type type, ArrayRef<uint64_t> elements) {
  size_t bits = getStorageBits(type);
  std::vector<char> bytes(llvm::divideCeil(elements.size() * bits, 8));
  for (auto [position, element] : llvm::enumerate(elements)) {
    char &first = bytes[position * bits / 8];
    if (bits == 4)
      first = static_cast<char>(first | (element & 15) << (position % 2 * 4));
    else
      std::memcpy(&first, &element, bits / 8);
  }
  return bytes;
}

} // namespace tercet::fuzz
