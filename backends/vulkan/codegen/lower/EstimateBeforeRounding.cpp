#include "backends/vulkan/codegen/lower/Estimate.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_ESTIMATEBEFOREROUNDING
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

/// Each turn of a loop chooses among all of its elements.
constexpr int64_t kElementsPerLoop = 8;

/// Whether all numbers within the estimate's error of `value` round alike.
Value isFarFromTie(Builder &b, const Estimate &estimate, Value value,
                   FloatType narrow) {
  const llvm::fltSemantics &format = narrow.getFloatSemantics();
  int leastNormal = APFloat::semanticsMinExponent(format);
  if (estimate.leastExponent < leastNormal) {
    // Subnormal numbers are spaced as the least normal ones are.
    Value least = b.create<arith::ConstantOp>(
        b.getF32FloatAttr(std::ldexp(1.0F, leastNormal)));
    Value size = estimate.isPositive ? value : b.create<spirv::GLFAbsOp>(value);
    value =
        b.create<arith::SelectOp>(b.create<spirv::FOrdLessThanOp>(size, least),
                                  b.create<spirv::FAddOp>(size, least), size);
  }
  // In the last places of an f32, each of which is over 2^-24 of it. The two
  // more are for the sum above, and for the errors' products.
  uint64_t margin = 2 * estimate.error + 2;
  uint64_t spacing = uint64_t{1}
                     << (APFloat::semanticsPrecision(APFloat::IEEEsingle()) -
                         APFloat::semanticsPrecision(format));
  Bits pastMargin =
      (Bits(b, value) - (spacing / 2 + margin + 1)) & (spacing - 1);
  return pastMargin.isBelow(spacing - std::min(spacing, 2 * margin + 1));
}

/// Computes anew each of `values` that has a bit in `doubtful`. `elements` has
/// the estimate's inputs for each.
Values resolve(Builder &b, const Estimate &estimate, ArrayRef<Values> elements,
               Values values, Bits doubtful) {
  values.push_back(doubtful);
  auto test = [&](OpBuilder &, Location, ValueRange carried) {
    b.create<scf::ConditionOp>(
        Bits(b, carried.back()).getConstant(0).isBelow(carried.back()),
        carried);
  };
  auto turn = [&](OpBuilder &, Location, ValueRange carried) {
    Bits left(b, carried.back()), lowest = left & -left;
    Values isChosen, inputs = elements.front(), next;
    for (auto [i, candidates] : llvm::enumerate(elements)) {
      isChosen.push_back(lowest.equals(uint64_t{1} << i));
      for (auto [input, candidate] : llvm::zip(inputs, candidates))
        input = b.createOrFold<arith::SelectOp>(isChosen[i], candidate, input);
    }
    Value exact = estimate.buildExactly(b, inputs);
    for (auto [condition, before] : llvm::zip(isChosen, carried))
      next.push_back(b.create<arith::SelectOp>(condition, exact, before));
    next.push_back(left ^ lowest);
    b.create<scf::YieldOp>(next);
  };
  return b
      .create<scf::WhileOp>(ValueRange(values).getTypes(), values, test, turn)
      .getResults()
      .drop_back();
}

Value getElement(Builder &b, Value whole, int64_t position) {
  auto type = dyn_cast<VectorType>(whole.getType());
  return type ? b.createOrFold<vector::ExtractOp>(
                    whole, mlir::delinearize(position,
                                             computeStrides(type.getShape())))
              : whole;
}

void estimateOperand(arith::TruncFOp op) {
  auto narrow = cast<FloatType>(getElementTypeOrSelf(op.getType()));
  if (narrow.getWidth() != 16 || !getElementTypeOrSelf(op.getIn()).isF32())
    return;
  ValueSets sets;
  std::optional<Estimate> estimate = Estimate::find(op.getIn(), sets);
  if (!estimate)
    return;

  Builder b(op.getLoc(), op);
  auto type = dyn_cast<VectorType>(op.getIn().getType());
  int64_t count = type ? type.getNumElements() : 1;
  Values results;
  for (int64_t first = 0; first < count; first += kElementsPerLoop) {
    SmallVector<Values> elements;
    Values values;
    Bits doubtful(b, b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
    for (int64_t i = 0; i < std::min(kElementsPerLoop, count - first); ++i) {
      elements.push_back(
          llvm::map_to_vector(estimate->inputs, [&](Value input) {
            return getElement(b, input, first + i);
          }));
      auto [value, isBounded] = estimate->build(b, elements.back());
      values.push_back(value);
      doubtful = doubtful.onlyIf(
          both(b, isBounded, isFarFromTie(b, *estimate, value, narrow)),
          Value(doubtful | uint64_t{1} << i));
    }
    results.append(resolve(b, *estimate, elements, values, doubtful));
  }
  op.getInMutable().set(type ? b.create<vector::FromElementsOp>(type, results)
                             : results.front());
}

struct EstimateBeforeRounding
    : impl::EstimateBeforeRoundingBase<EstimateBeforeRounding> {
  void runOnOperation() override { getOperation().walk(estimateOperand); }
};

} // namespace
} // namespace tercet::vulkan
