#include "compiler/ir/Pinned.h"

#include "compiler/ir/Placement.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

PinScope::PinScope(Builder &b, int64_t device) : b(b), outer(b.getLoc()) {
  b.setLoc(withPin(outer, device));
}

Value mapElements(Builder &b, Value empty, ValueRange inputs,
                  function_ref<Value(ValueRange)> compute) {
  int64_t rank = cast<ShapedType>(empty.getType()).getRank();
  auto op = b.create<GenericOp>(
      empty.getType(), inputs, empty,
      SmallVector<AffineMap>(inputs.size() + 1, b.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [](OpBuilder &, Location, ValueRange) {});
  if (std::optional<int64_t> device = getPin(b.getLoc()))
    pin(op, *device);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  b.create<linalg::YieldOp>(compute(op.getRegionInputArgs()));
  return op.getResult(0);
}

} // namespace tercet
