#include "backends/hopper/codegen/wgmma/Promotion.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/FloatFields.h"
#include "compiler/ir/ValueSet.h"

using namespace mlir;

namespace tercet::hopper {

/// Of moderate operands, a block's sum is 0, or between 2^-48 and 2^41.
static Value keepsSumsNormal(Builder &b, Value scale) {
  FloatFields fields(scale.getType());
  uint64_t least = fields.getPowerOfTwo(-64), most = fields.getPowerOfTwo(64);
  return ((Bits(b, scale) << 1) - (least << 1)).isBelow((most - least) << 1);
}

/// Two are applied in f64, as one could undo the other's underflow or overflow.
static Value applyScales(Builder &b, Value sums, ValueRange scales) {
  if (scales.size() == 1)
    return b.create<arith::MulFOp>(sums, scales[0]);
  Type wide = withElement(sums.getType(), b.getF64Type());
  Value product = b.create<arith::ExtFOp>(wide, sums);
  for (Value scale : scales)
    product =
        b.create<arith::MulFOp>(product, b.create<arith::ExtFOp>(wide, scale));
  return b.create<arith::TruncFOp>(sums.getType(), product);
}

Values promoteSums(Builder &b, const Arithmetic &arithmetic, Type sumType,
                   ValueRange sums, ValueRange totals,
                   const std::array<Values, 2> &scales) {
  auto addParts = [&](bool isCareful) {
    Values after;
    for (auto [i, sum, total] : llvm::enumerate(sums, totals)) {
      Value part = convertExactly(b, {sum}, sumType);
      if (isCareful)
        part = applyScales(b, part, {scales[kA][i], scales[kB][i]});
      for (const Values &side : scales)
        if (!side.empty() && !isCareful)
          part = applyScales(b, part, side[i]);
      after.push_back(sumType.isF32()
                          ? Value(b.create<arith::AddFOp>(total, part))
                          : Bits(b, total) + part);
    }
    return after;
  };
  // Only the scale that is applied first matters.
  Value isSafe = flag(b, true);
  if (!scales[kB].empty() && arithmetic.sides[kA].mayBeExtreme)
    for (Value scale : SetVector<Value>(scales[kA].begin(), scales[kA].end()))
      isSafe = both(b, isSafe, keepsSumsNormal(b, scale));
  return branch(
      b, isSafe, totals.getTypes(),
      [&] { return addParts(/*isCareful=*/false); },
      [&] { return addParts(/*isCareful=*/true); });
}

Value scaleTotals(const LaneBuilder &lanes, const gpu::Matmul &matmul,
                  const Arithmetic &arithmetic, const gpu::Point &point,
                  Value totals) {
  Values scales;
  for (const Arithmetic::Side &side : arithmetic.sides)
    if (side.scale && !side.isPromoted)
      scales.push_back(matmul.evaluate(lanes, side.scale, point));
  if (scales.empty())
    return totals;
  // An empty sum is 0, whatever the scale.
  return lanes.b.createOrFold<arith::SelectOp>(
      matmul.count(matmul.k).equals(0), totals,
      applyScales(lanes.b, totals, scales));
}

} // namespace tercet::hopper
