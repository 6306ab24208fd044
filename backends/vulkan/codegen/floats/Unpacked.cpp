#include "backends/vulkan/codegen/floats/Unpacked.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::vulkan {

Bits countLeadingZeros(Builder &b, Bits x) {
  return Bits(b, b.create<math::CountLeadingZerosOp>(Value(x))).resize(32);
}

Bits shiftRightToOdd(Builder &b, Bits x, Bits amount) {
  amount = amount.min(x.getWidth() - 1).resize(x.getWidth());
  Bits kept = x >> amount;
  return kept | Bits(b, (kept << amount).differs(x)).resize(x.getWidth());
}

Unpacked Unpacked::of(Real x) {
  FloatFields fields = x.getFields();
  Bits size = x.getSize();
  Bits field = (size >> fields.fraction).resize(32).max(1);
  Bits significand =
      size - ((field - 1).resize(fields.width) << fields.fraction);
  Bits shift =
      countLeadingZeros(x.getBuilder(), significand) - fields.getExponentBits();
  return {significand << shift.resize(fields.width),
          field - shift - (fields.bias + fields.fraction)};
}

Bits Unpacked::round(Builder &b, Type type) const {
  FloatFields fields(type);
  unsigned width = std::max(fields.width, 32);
  unsigned given = std::max(significand.getWidth(), width);
  Bits top = significand.resize(given);
  Bits zeros = countLeadingZeros(b, top).min(given - 1);
  Bits field = exponent - zeros + (given - 1 + fields.bias);
  top = top << zeros.resize(given);
  if (given > width)
    top =
        shiftRightToOdd(b, top, field.getConstant(given - width)).resize(width);
  top = shiftRightToOdd(b, top, (-field + 1).maxSigned(0));

  unsigned dropped = width - 1 - fields.fraction;
  uint64_t half = uint64_t{1} << (dropped - 1);
  Bits kept = top >> dropped;
  kept = kept + (((top & (2 * half - 1)) + (kept & 1) + (half - 1)) >> dropped);
  // The leading bit carries into the exponent's field.
  field = field.maxSigned(1).min(2 * fields.bias + 1) - 1;
  return ((field.resize(width) << fields.fraction) + kept)
      .min(fields.getInfinity())
      .onlyIf(significand.differs(0), 0);
}

} // namespace tercet::vulkan
