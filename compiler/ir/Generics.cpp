#include "compiler/ir/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/IR/AffineExprVisitor.h"

#include <numeric>

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

bool isRegular(GenericOp op) {
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    return map.isProjectedPermutation() &&
           llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
             return map.isFunctionOfDim(loop) ==
                    linalg::isParallelIterator(iterators[loop]);
           });
  });
}

bool isElementwise(GenericOp op) {
  return op.getNumReductionLoops() == 0 && isRegular(op);
}

OpOperand *getUpdatedOperand(OpResult result) {
  auto generic = dyn_cast<GenericOp>(result.getOwner());
  if (generic && isRegular(generic))
    return nullptr;
  return cast<DestinationStyleOpInterface>(result.getOwner())
      .getTiedOpOperand(result);
}

/// What the body yields, if it does nothing else.
static Value getOnlyYield(GenericOp op) {
  if (op.getNumResults() != 1 || !llvm::hasSingleElement(*op.getBody()) ||
      !isElementwise(op))
    return {};
  return op.getBody()->getTerminator()->getOperand(0);
}

bool isCopy(GenericOp op) {
  return op.getNumDpsInputs() == 1 &&
         getOnlyYield(op) == op.getBody()->getArgument(0);
}

Value getFillValue(Value tensor) {
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || op.getNumDpsInputs() != 0)
    return {};
  Value value = getOnlyYield(op);
  return value && value.getParentBlock() != op.getBody() ? value : Value();
}

std::optional<SmallVector<int64_t>> getCoefficients(AffineExpr expr,
                                                    unsigned loops) {
  SimpleAffineExprFlattener flattener(loops, /*numSymbols=*/0);
  if (failed(flattener.walkPostOrder(expr)) || flattener.numLocals != 0)
    return std::nullopt;
  return llvm::to_vector(
      ArrayRef(flattener.operandExprStack.back()).take_front(loops));
}

int64_t getBlockSize(AffineExpr expr, unsigned loop) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return expr.isFunctionOfDim(loop);
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (expr.getKind() == AffineExprKind::FloorDiv && divisor &&
      binary.getLHS() == getAffineDimExpr(loop, expr.getContext()))
    return divisor.getValue();
  return std::gcd(getBlockSize(binary.getLHS(), loop),
                  getBlockSize(binary.getRHS(), loop));
}

static std::optional<Contraction::Factor> matchFactor(GenericOp op,
                                                      Value value) {
  Contraction::Factor factor;
  while (Operation *step = value.getDefiningOp()) {
    if (!isa<CastOpInterface>(step) || step->getBlock() != op.getBody())
      return std::nullopt;
    factor.casts.insert(factor.casts.begin(), step);
    value = step->getOperand(0);
  }
  if (!llvm::is_contained(op.getRegionInputArgs(), value))
    return std::nullopt;
  factor.operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
  for (AffineExpr expr : op.getMatchingIndexingMap(factor.operand).getResults())
    if (!getCoefficients(expr, op.getNumLoops()))
      return std::nullopt;
  return factor;
}

std::optional<Contraction> matchContraction(GenericOp op) {
  if (op.getNumResults() != 1 || op.getNumReductionLoops() == 0 ||
      !isRegular(op))
    return std::nullopt;
  Value accumulator = op.getRegionOutputArgs().front();
  Operation *sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), accumulator))
    return std::nullopt;
  Operation *term =
      sum->getOperand(sum->getOperand(0) == accumulator).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(term))
    return std::nullopt;
  auto left = matchFactor(op, term->getOperand(0));
  auto right = matchFactor(op, term->getOperand(1));
  // Besides the casts there is only the product, the sum and the yield.
  if (!left || !right ||
      op.getBody()->getOperations().size() >
          left->casts.size() + right->casts.size() + 3)
    return std::nullopt;

  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  for (unsigned loop : parallel) {
    bool inLeft =
        op.getMatchingIndexingMap(left->operand).isFunctionOfDim(loop);
    bool inRight =
        op.getMatchingIndexingMap(right->operand).isFunctionOfDim(loop);
    if (inLeft != inRight)
      (inLeft ? left : right)->ownLoops.push_back(loop);
  }
  if (left->ownLoops.empty() && right->ownLoops.empty())
    return std::nullopt;
  return Contraction{{*left, *right}};
}

} // namespace tercet
