#include "compiler/codegen/gpu/OnlineSoftmax.h"

#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::gpu {
namespace {

/// An op is built again for each of its uses.
constexpr int64_t kMostCopies = 32;

class Matcher {
public:
  Matcher(Value scores, unsigned rowRank) : rowRank(rowRank) {
    copies[scores] = 1;
  }

  bool add(GenericOp op) {
    if (op.getNumResults() != 1 || op.getNumLoops() > rowRank + 1 ||
        !isRegular(op) || !isInPlace(*op.getDpsInitOperand(0)))
      return false;
    int64_t count = 1;
    // Only that makes its last loop as long as a row of scores.
    bool readsRow = false;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!copies.contains(operand.get()))
        continue;
      if (!isInPlace(operand))
        return false;
      count += copies[operand.get()];
      readsRow |= op.getRank(&operand) > rowRank;
    }
    if (count > kMostCopies || readsRow != (op.getNumLoops() > rowRank))
      return false;
    copies[op.getResult(0)] = isElementwise(op) ? count : 0;
    if (!isElementwise(op))
      return addReduction(op);
    rows.elementwise.push_back(op);
    return true;
  }

  /// A body that extracts from a tensor may want any of its elements.
  bool areOnlyOperands() const {
    return llvm::all_of(llvm::make_first_range(copies), [](Value tensor) {
      return llvm::all_of(tensor.getUsers(), llvm::IsaPred<GenericOp>);
    });
  }

  bool isSeparable(Value scores, GenericOp shares) const {
    if (rows.statistics.size() != 2 || !isElementwise(shares))
      return false;
    auto maximum = rows.statistics[0].getDefiningOp<GenericOp>(),
         sum = rows.statistics[1].getDefiningOp<GenericOp>();
    Value power = traceTerm(sum);
    arith::SubFOp exponent = findExponent(maximum, sum);
    if (!exponent || !exponent.getType().isF32() || !power.getType().isF32() ||
        traceTerm(maximum) != scores || trace(exponent.getLhs()) != scores ||
        !isAtLeast(exponent.getRhs(), maximum.getResult(0)))
      return false;
    Value share = shares.getBody()->getTerminator()->getOperand(0);
    Operation *op = share.getDefiningOp();
    auto scales = [&](unsigned side) {
      return trace(op->getOperand(side)) == power &&
             isOfRow(op->getOperand(1 - side));
    };
    return share.getType().isF32() &&
           isa_and_present<arith::DivFOp, arith::MulFOp>(op) &&
           (scales(0) || (isa<arith::MulFOp>(op) && scales(1)));
  }

  OnlineSoftmax rows;

private:
  /// Whether a value of a body is the same for all keys of a row.
  bool isOfRow(Value value) const {
    auto op = dyn_cast<GenericOp>(value.getParentBlock()->getParentOp());
    if (!op || op.getNumLoops() == rowRank)
      return true;
    if (auto argument = dyn_cast<BlockArgument>(value))
      return !op.getMatchingIndexingMap(op.getMatchingOpOperand(argument))
                  .isFunctionOfDim(rowRank);
    Operation *step = value.getDefiningOp();
    return !isa<linalg::IndexOp>(step) && step->getNumRegions() == 0 &&
           llvm::all_of(step->getOperands(),
                        [&](Value each) { return isOfRow(each); });
  }

  /// Whether `value` is `statistic`, or the greater of that and a sink.
  bool isAtLeast(Value value, Value statistic) const {
    Value traced = trace(value);
    Operation *op = traced.getDefiningOp();
    return traced == statistic ||
           (isOfRow(value) &&
            isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(op) &&
            llvm::any_of(op->getOperands(),
                         [&](Value each) { return trace(each) == statistic; }));
  }

  bool isInPlace(OpOperand &operand) const {
    auto op = cast<GenericOp>(operand.getOwner());
    AffineMap map = op.getMatchingIndexingMap(&operand);
    return map.getNumResults() >= rowRank &&
           map == AffineMap::getMultiDimIdentityMap(op.getNumLoops(),
                                                    op.getContext())
                      .getMajorSubMap(map.getNumResults());
  }

  bool addReduction(GenericOp op) {
    if (findCombiners(op).empty() ||
        !getElementTypeOrSelf(op.getResult(0)).isF32())
      return false;
    rows.statistics.push_back(op.getResult(0));
    if (!rows.passes.empty() && !rows.passes.back().normalizer &&
        normalizes(op, rows.passes.back().reduction))
      rows.passes.back().normalizer = op;
    else
      rows.passes.push_back({op, {}});
    return true;
  }

  /// Looks through extensions and elementwise ops' results, to the value of a
  /// body that computes `value`, or to the scores or a statistic.
  Value trace(Value value) const {
    if (auto extension = value.getDefiningOp<arith::ExtFOp>())
      return trace(extension.getIn());
    auto argument = dyn_cast<BlockArgument>(value);
    auto op = dyn_cast<GenericOp>(value.getParentBlock()->getParentOp());
    if (!argument || !op)
      return value;
    Value tensor = op.getMatchingOpOperand(argument)->get();
    auto source = tensor.getDefiningOp<GenericOp>();
    if (llvm::is_contained(rows.elementwise, source))
      return trace(source.getBody()->getTerminator()->getOperand(0));
    return copies.contains(tensor) ? tensor : value;
  }

  Value traceTerm(GenericOp reduction) const {
    Operation *combiner = findCombiners(reduction)[0];
    return trace(combiner->getOperand(combiner->getOperand(0) ==
                                      reduction.getRegionOutputArgs()[0]));
  }

  /// The operand of the exponential that `sum` adds up, if that is a difference
  /// and `maximum` starts from the least number. Otherwise null.
  arith::SubFOp findExponent(GenericOp maximum, GenericOp sum) const {
    Value fill = getFillValue(maximum.getDpsInits()[0]);
    APFloat start(0.0F);
    if (!isa<arith::MaximumFOp, arith::MaxNumFOp>(findCombiners(maximum)[0]) ||
        !isa<arith::AddFOp>(findCombiners(sum)[0]) || !fill ||
        !matchPattern(fill, m_ConstantFloat(&start)) ||
        start > APFloat::getLargest(start.getSemantics(), /*Negative=*/true))
      return nullptr;
    auto power = traceTerm(sum).getDefiningOp<math::ExpOp>();
    return power ? trace(power.getOperand()).getDefiningOp<arith::SubFOp>()
                 : nullptr;
  }

  /// One term is then 1, beside which rescaling loses nothing that matters.
  bool normalizes(GenericOp sum, GenericOp maximum) const {
    arith::SubFOp exponent = findExponent(maximum, sum);
    return exponent && trace(exponent.getRhs()) == maximum.getResult(0) &&
           trace(exponent.getLhs()) == traceTerm(maximum);
  }

  unsigned rowRank;
  /// For each tensor of the softmax, the ops that give one of its elements.
  DenseMap<Value, int64_t> copies;
};

} // namespace

std::optional<OnlineSoftmax> OnlineSoftmax::match(Value scores,
                                                  const Fusion &softmax) {
  Matcher matcher(scores, softmax.rowRank.value_or(0));
  for (Stage stage : softmax.stages)
    if (!matcher.add(stage.root))
      return std::nullopt;
  if (!matcher.areOnlyOperands())
    return std::nullopt;
  matcher.rows.isSeparable =
      matcher.isSeparable(scores, softmax.stages.back().root);
  return matcher.rows;
}

} // namespace tercet::gpu
