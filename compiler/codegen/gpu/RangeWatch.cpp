// In f32, a product of three factors that are not tiny is a multiple of 2^-126,
// so no sum of such products is subnormal. With tiny factors but no huge one, a
// term loses less than 2^-80, which a sum that is not small cannot show.

#include "compiler/codegen/gpu/RangeWatch.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/FloatFields.h"
#include "compiler/ir/ValueSet.h"

using namespace mlir;

namespace tercet::gpu {

/// Exponents, which grow in proportion for f64.
constexpr int kTiny = -24, kHuge = 30, kSmallSum = -48;
/// Of a factor that need not be watched: its quantum and its magnitude.
constexpr int kFinest = -24, kLargest = 16;

bool RangeWatch::isModerate(Value value) {
  ValueSet set = ValueSets().get({value});
  return set.quantum >= kFinest && set.getMagnitude() <= 1 << kLargest;
}

RangeWatch::RangeWatch(Launcher &launcher, Matmul &matmul, bool scalesLate)
    : launcher(launcher), b(launcher.b), matmul(matmul),
      scalesLate(scalesLate) {
  flushes = (matmul.sum.isF32() && launcher.traits.flushesF32) ||
            (matmul.sum.isF64() && launcher.traits.flushesF64);
  if (isModerate(matmul.sides[0].value) && isModerate(matmul.sides[1].value))
    flushes = false;
}

/// The bits of a power of two, shifted so that the sign is lost.
uint64_t RangeWatch::encode(int exponent) const {
  return FloatFields(matmul.sum)
             .getPowerOfTwo(exponent * (matmul.sum.isF64() ? 8 : 1))
         << 1;
}

/// The least magnitude less one, in which zero wraps around, and the greatest.
Values RangeWatch::start() {
  if (!flushes && !scalesLate)
    return {};
  Bits zero(b, b.create<arith::ConstantOp>(b.getZeroAttr(matmul.sum)));
  return {zero - 1, zero};
}

Values RangeWatch::observe(ValueRange state, ValueRange factors) {
  if (state.empty())
    return {};
  Bits least(b, state[0]), most(b, state[1]);
  for (Value factor : factors) {
    Bits size = Bits(b, factor) << 1;
    least = least.min(Value(size - 1));
    most = most.max(Value(size));
  }
  return {least, most};
}

void RangeWatch::conclude(ValueRange state, int64_t sharedOffset) {
  hasDoubts = flag(b, false);
  if (state.empty())
    return;
  Bits tiny(b, Bits(b, state[0]).isBelow(encode(kTiny) - 1));
  Bits huge(b, negate(b, Bits(b, state[1]).isBelow(encode(kHuge))));
  Bits flags(
      b, launcher.combineFlags(tiny.resize(32) | Value(huge.resize(32) << 1),
                               sharedOffset));
  hasTiny = flags.resize(1);
  hasHuge = (flags >> 1).resize(1);
  hasDoubts = scalesLate ? either(b, hasTiny, hasHuge) : hasTiny;
}

Value RangeWatch::repair(Value sum, const Point &point) {
  if (!hasTiny)
    return sum;
  Bits size = Bits(b, sum) << 1;
  uint64_t infinity = FloatFields(matmul.sum).getInfinity() << 1;
  Value isSmallOrNaN = negate(
      b, (size - encode(kSmallSum)).isBelow(infinity - encode(kSmallSum)));
  Value isInDoubt =
      either(b, both(b, hasDoubts, hasHuge), both(b, hasTiny, isSmallOrNaN));
  auto recompute = [&] {
    Value zero = b.create<arith::ConstantOp>(b.getZeroAttr(matmul.sum));
    return matmul.shape.reduceInOrder(LaneBuilder(b, 1), point, zero);
  };
  return branch(b, isInDoubt, matmul.sum, recompute,
                [&] { return Values{sum}; })[0];
}

} // namespace tercet::gpu
