#include "reference/interpreter/IndexLimit.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::reference {
namespace {

/// Sizes that are static or are those of inputs. Any other is taken to be 2.
struct SizeGuesser {
  int64_t guess(Value tensor, int64_t dimension) const {
    if (int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(dimension);
        !ShapedType::isDynamic(size))
      return size;
    while (auto update = tensor.getDefiningOp<DestinationStyleOpInterface>())
      tensor = update.getTiedOpOperand(cast<OpResult>(tensor))->get();
    auto input = dyn_cast<BlockArgument>(tensor);
    if (input && isa<func::FuncOp>(input.getOwner()->getParentOp()))
      return shapes[input.getArgNumber()][dimension];
    return 2;
  }

  int64_t guess(Value size) const {
    auto query = size.getDefiningOp<tensor::DimOp>();
    int64_t dimension = query ? query.getConstantIndex().value_or(-1) : -1;
    if (dimension >= 0 && dimension < query.getSource().getType().getRank())
      return guess(query.getSource(), dimension);
    return getConstantIntValue(size).value_or(2);
  }

  /// The limit that this use puts on an index, if it is that of one.
  std::optional<int64_t> findLimit(OpOperand &use) const {
    Operation *user = use.getOwner();
    if (auto check = dyn_cast<CheckIndexOp>(user);
        check && use == check.getIndexMutable())
      return guess(check.getSize());
    if (auto read = dyn_cast<tensor::ExtractOp>(user);
        read && use.getOperandNumber() != 0)
      return guess(read.getTensor(), use.getOperandNumber() - 1);
    auto scatter = dyn_cast<ScatterOp>(user);
    if (!scatter || !(use == scatter.getIndicesMutable()))
      return std::nullopt;
    int64_t limit = INT32_MAX;
    for (int64_t d : scatter.getIndexDims()) {
      std::optional<int64_t> along = scatter.findUpdateDim(d);
      limit = std::min(
          limit, guess(scatter.getDestination(), d) -
                     (along ? guess(scatter.getUpdates(), *along) - 1 : 0));
    }
    return limit;
  }

  std::span<const Sizes> shapes;
};

/// The values that a use flows into.
SmallVector<Value> getSuccessors(OpOperand &use) {
  Operation *user = use.getOwner();
  unsigned position = use.getOperandNumber();
  if (auto op = dyn_cast<linalg::LinalgOp>(user))
    return op.isDpsInput(&use)
               ? SmallVector<Value>{op.getBlock()->getArgument(position)}
               : SmallVector<Value>();
  if (isa<linalg::YieldOp, tensor::YieldOp>(user) &&
      position < user->getParentOp()->getNumResults())
    return {user->getParentOp()->getResult(position)};
  if (isa<tensor::DimOp, arith::CmpIOp>(user))
    return {};
  return user->getResults();
}

} // namespace

std::optional<int64_t> guessIndexLimit(func::FuncOp entry, size_t position,
                                       std::span<const Sizes> shapes) {
  std::optional<int64_t> least;
  SetVector<Value> reached;
  reached.insert(entry.getArgument(position));
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : Value(reached[next]).getUses())
      if (std::optional<int64_t> limit = SizeGuesser{shapes}.findLimit(use))
        least = std::min(*limit, least.value_or(*limit));
      else
        for (Value value : getSuccessors(use))
          if (getElementTypeOrSelf(value).isIntOrIndex())
            reached.insert(value);
  return least;
}

} // namespace tercet::reference
