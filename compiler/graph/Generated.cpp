#include "compiler/graph/Generated.h"

#include "compiler/ir/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

constexpr int kMostSteps = 40;
/// Inlining stops before a body is too long to compile quickly.
constexpr size_t kLongestBody = 128;

bool isCheap(Operation &step) {
  return isa<linalg::IndexOp>(step) ||
         (isa<arith::ArithDialect>(step.getDialect()) &&
          !isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::DivFOp,
               arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
               arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(step));
}

/// Follows the making of a tensor of some rank.
struct Walk {
  bool isGenerated(GenericOp op) {
    if (!op || op.getNumResults() != 1 || !isElementwise(op))
      return false;
    for (Operation &step : op.getBody()->without_terminator()) {
      auto read = dyn_cast<tensor::ExtractOp>(step);
      choosesByPlace |= isa<linalg::IndexOp, arith::CmpIOp>(step);
      if (++steps > kMostSteps ||
          !(read ? isSmallOrGenerated(read.getTensor()) : isCheap(step)))
        return false;
    }
    return ++steps <= kMostSteps &&
           llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
             return op.getMatchingIndexingMap(input).isProjectedPermutation() &&
                    isSmallOrGenerated(input->get());
           });
  }

  bool isSmallOrGenerated(Value value) {
    auto type = dyn_cast<ShapedType>(value.getType());
    return !type || type.getRank() < rank ||
           isGenerated(value.getDefiningOp<GenericOp>());
  }

  int64_t rank;
  int steps = 0;
  bool choosesByPlace = false;
};

} // namespace

bool isGenerated(GenericOp op) {
  if (!op)
    return false;
  Walk walk{op.getNumLoops()};
  // A broadcast of a mask, and a sum of two, have neither sign of their own.
  auto isMask = [&](Value input) {
    auto source = input.getDefiningOp<GenericOp>();
    return source && source.getNumLoops() >= 2 && isGenerated(source);
  };
  return walk.isGenerated(op) &&
         (walk.choosesByPlace || llvm::any_of(op.getInputs(), isMask));
}

LogicalResult computeExtracted(tensor::ExtractOp op,
                               PatternRewriter &rewriter) {
  auto reader = dyn_cast<GenericOp>(op->getParentOp());
  auto source = op.getTensor().getDefiningOp<GenericOp>();
  if (!reader || !isElementwise(reader) || !isGenerated(source) ||
      source.getNumLoops() < 2 ||
      reader.getBody()->getOperations().size() > kLongestBody ||
      !source.getIndexingMapsArray().back().isIdentity() ||
      !source.getRegionOutputArgs()[0].use_empty())
    return failure();
  IRMapping mapping;
  for (OpOperand *input : source.getDpsInputOperands()) {
    Value element = input->get();
    if (!source.isScalar(input))
      element = rewriter.create<tensor::ExtractOp>(
          op.getLoc(), element,
          applyPermutationMap<Value>(source.getMatchingIndexingMap(input),
                                     llvm::to_vector(op.getIndices())));
    mapping.map(source.getMatchingBlockArgument(input), element);
  }
  for (Operation &step : source.getBody()->without_terminator())
    if (auto index = dyn_cast<linalg::IndexOp>(step))
      mapping.map(index.getResult(), op.getIndices()[index.getDim()]);
    else
      rewriter.clone(step, mapping);
  rewriter.replaceOp(op, mapping.lookupOrDefault(
                             source.getBody()->getTerminator()->getOperand(0)));
  return success();
}

} // namespace tercet
