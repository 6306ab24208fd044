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
  auto writer = dyn_cast<DestinationStyleOpInterface>(result.getOwner());
  if (!writer || (generic && isRegular(generic)))
    return nullptr;
  return writer.getTiedOpOperand(result);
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

int64_t findPosition(AffineMap map, unsigned loop) {
  int64_t position = static_cast<int64_t>(map.getNumResults()) - 1;
  while (position >= 0 && !map.getResult(position).isFunctionOfDim(loop))
    --position;
  return position;
}

void sortAsStored(MutableArrayRef<unsigned> loops, AffineMap map) {
  llvm::stable_sort(loops, [&](unsigned x, unsigned y) {
    return findPosition(map, x) < findPosition(map, y);
  });
}

std::optional<int64_t> getStaticSize(GenericOp op, unsigned loop) {
  AffineExpr bare = getAffineDimExpr(loop, op.getContext());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   op.getShape(&operand)))
      if (index == bare && !ShapedType::isDynamic(size))
        return size;
  return std::nullopt;
}

static AffineMap getMap(OpOperand *operand) {
  return cast<GenericOp>(operand->getOwner()).getMatchingIndexingMap(operand);
}

AffineMap Contraction::Factor::getIndexingMap() const {
  return getMap(operand);
}

Value Contraction::Factor::getElement() const {
  return cast<GenericOp>(operand->getOwner()).getMatchingBlockArgument(operand);
}

int64_t Contraction::Factor::getBlockSize(unsigned loop) const {
  int64_t size = 0;
  for (OpOperand *parameter : parameters)
    for (AffineExpr expr : getMap(parameter).getResults())
      size = std::gcd(size, tercet::getBlockSize(expr, loop));
  return size;
}

/// Adds the ops that compute `value` to `steps`.
static std::optional<Contraction::Factor>
matchFactor(GenericOp op, Value value, DenseSet<Operation *> &steps) {
  Contraction::Factor factor;
  factor.value = value;
  SetVector<Value> used;
  used.insert(value);
  for (size_t next = 0; next < used.size(); ++next) {
    Value part = used[next];
    if (part.getParentBlock() != op.getBody())
      continue;
    if (Operation *step = part.getDefiningOp()) {
      if (!isa<arith::ArithDialect>(step->getDialect()))
        return std::nullopt;
      steps.insert(step);
      used.insert_range(step->getOperands());
      continue;
    }
    OpOperand *input = op.getMatchingOpOperand(cast<BlockArgument>(part));
    if (op.isDpsInit(input))
      return std::nullopt;
    factor.parameters.push_back(input);
  }

  auto holdsElements = [&](OpOperand *candidate) {
    AffineMap map = getMap(candidate);
    auto isLinear = [&](AffineExpr expr) {
      return getCoefficients(expr, op.getNumLoops()).has_value();
    };
    auto isCovered = [&](OpOperand *other) {
      return !getUnusedDimsBitVector(map).test(
          getUnusedDimsBitVector(getMap(other)));
    };
    return !op.isScalar(candidate) &&
           llvm::all_of(map.getResults(), isLinear) &&
           llvm::all_of(factor.parameters, isCovered);
  };
  auto *elements = llvm::find_if(factor.parameters, holdsElements);
  if (elements == factor.parameters.end())
    return std::nullopt;
  factor.operand = *elements;
  factor.parameters.erase(elements);
  return factor;
}

/// The matrix that a row chooses, if `select` keeps the terms of no other. Adds
/// the ops that do that to `steps`.
static arith::MinUIOp matchChoice(GenericOp op, arith::SelectOp select,
                                  DenseSet<Operation *> &steps) {
  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
      !(matchPattern(select.getFalseValue(), m_NegZeroFloat()) ||
        matchPattern(select.getFalseValue(), m_Zero())))
    return {};
  auto chosen = test.getLhs().getDefiningOp<arith::MinUIOp>();
  auto loop = test.getRhs().getDefiningOp<linalg::IndexOp>();
  auto id =
      chosen ? chosen.getLhs().getDefiningOp<arith::IndexCastOp>() : nullptr;
  std::optional<int64_t> matrices = getStaticSize(op, op.getNumLoops() - 1);
  if (!id || !loop || loop.getDim() + 1 != op.getNumLoops() ||
      matrices.value_or(0) < 1 ||
      getConstantIntValue(chosen.getRhs()) != matrices.value_or(0) - 1 ||
      !llvm::is_contained(op.getRegionInputArgs(), id.getIn()))
    return {};
  steps.insert_range(ArrayRef<Operation *>{select, test, chosen, loop, id});
  return chosen;
}

/// Whether `found` has the form of `Contraction::Groups`, which it then gets.
static bool addGroups(GenericOp op, arith::MinUIOp chosen, Contraction &found) {
  unsigned last = op.getNumLoops() - 1;
  int side = found.factors[1].getIndexingMap().isFunctionOfDim(last);
  Contraction::Factor &matrices = found.factors[side],
                      &rows = found.factors[1 - side];
  AffineMap map = matrices.getIndexingMap();
  AffineMap ids = getMap(op.getMatchingOpOperand(
      cast<BlockArgument>(chosen.getLhs().getDefiningOp()->getOperand(0))));
  if (found.depth.size() < 2 || found.depth.pop_back_val() != last ||
      !map.isProjectedPermutation() || !map.isFunctionOfDim(last) ||
      rows.getIndexingMap().isFunctionOfDim(last) ||
      matrices.ownLoops.size() != 1)
    return false;
  // Several rows may be the same in A, and differ in what they choose.
  rows.ownLoops.append(std::exchange(found.batch, {}));
  llvm::sort(rows.ownLoops);
  found.groups = {side, last, chosen};
  return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
    return !(llvm::is_contained(rows.ownLoops, loop) ? map : ids)
                .isFunctionOfDim(loop);
  });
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
  DenseSet<Operation *> steps;
  arith::MinUIOp chosen;
  if (auto select = dyn_cast_if_present<arith::SelectOp>(term)) {
    chosen = matchChoice(op, select, steps);
    term = chosen ? select.getTrueValue().getDefiningOp() : nullptr;
  }
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(term))
    return std::nullopt;
  auto left = matchFactor(op, term->getOperand(0), steps);
  auto right = matchFactor(op, term->getOperand(1), steps);
  // Besides the factors there is only the product, the sum and the yield.
  if (!left || !right ||
      op.getBody()->getOperations().size() > steps.size() + 3)
    return std::nullopt;

  SmallVector<unsigned> parallel, batch, depth;
  op.getParallelDims(parallel);
  op.getReductionDims(depth);
  for (unsigned loop : parallel) {
    bool inLeft = left->getIndexingMap().isFunctionOfDim(loop);
    bool inRight = right->getIndexingMap().isFunctionOfDim(loop);
    if (inLeft != inRight)
      (inLeft ? left : right)->ownLoops.push_back(loop);
    else
      batch.push_back(loop);
  }
  if (left->ownLoops.empty() && right->ownLoops.empty())
    return std::nullopt;
  Contraction found{{*left, *right}, batch, depth, sum, std::nullopt};
  if (chosen && !addGroups(op, chosen, found))
    return std::nullopt;
  return found;
}

} // namespace tercet
