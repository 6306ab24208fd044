#include "compiler/devices/Carrier.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet {

/// `first` and `second` are the two ways by which the values may come. Unless
/// the second has been sharded, only its annotations can tell.
Carrier::Plan Carrier::choose(Operation *op, ValueRange first,
                              ValueRange second, bool isSecondSharded) {
  auto find = [&](Value value) {
    const Layout *layout = pieces.find(value);
    return layout ? findSharding(*layout) : std::nullopt;
  };
  Plan plan(first.size());
  if (keepsPieces && !getPin(op->getLoc()))
    for (auto [sharding, one, other] : llvm::zip_equal(plan, first, second))
      if (sharding = find(one); !sharding)
        sharding = isSecondSharded ? find(other) : findAnnotatedSharding(other);
  return plan;
}

void Carrier::send(Operation *sender, const Plan &plan) {
  b.setInsertionPoint(sender);
  b.setLoc(sender->getLoc());
  Values given = sender->getOperands();
  Values operands(ArrayRef(given).drop_back(plan.size()));
  for (auto [value, sharding] :
       llvm::zip_equal(ArrayRef(given).take_back(plan.size()), plan))
    if (sharding)
      llvm::append_range(operands, fetchShards(pieces, value, *sharding));
    else
      operands.push_back(
          pieces.isDispersed(value)
              ? pieces.fetchWhole(value, getPin(sender->getLoc()))
              : value);
  sender->setOperands(operands);
}

void Carrier::receive(Block &block, const Plan &plan) {
  b.setInsertionPointToStart(&block);
  SmallVector<BlockArgument> arguments(
      block.getArguments().take_back(plan.size()));
  for (auto [argument, sharding] : llvm::zip_equal(arguments, plan)) {
    if (!sharding)
      continue;
    SmallVector<Type> types = getShardTypes(b, argument.getType(), *sharding);
    Values shards;
    for (auto [type, device] : llvm::zip_equal(types, sharding->devices))
      shards.push_back(block.insertArgument(
          argument.getArgNumber(), type, withPin(argument.getLoc(), device)));
    replaced.push_back(replaceByShards(pieces, argument, shards, *sharding));
    block.eraseArgument(argument.getArgNumber());
  }
}

void Carrier::receiveResults(Operation *op, const Plan &plan) {
  if (llvm::all_of(plan, std::logical_not()))
    return;
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), {},
                       op->getAttrs());
  for (auto [type, sharding] : llvm::zip_equal(op->getResultTypes(), plan))
    state.addTypes(sharding ? getShardTypes(b, type, *sharding)
                            : SmallVector<Type>{type});
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  ValueRange rest = b.OpBuilder::create(state)->getResults();
  for (auto [result, sharding] : llvm::zip_equal(op->getResults(), plan)) {
    size_t count = sharding ? sharding->devices.size() : 1;
    if (sharding)
      replaced.push_back(
          replaceByShards(pieces, result, rest.take_front(count), *sharding));
    else
      result.replaceAllUsesWith(rest.front());
    rest = rest.drop_front(count);
  }
  op->erase();
}

void Carrier::run(Operation *op) {
  Block &first = op->getRegion(0).front();
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    visit(first);
    if (!branch.elseBlock())
      return;
    visit(*branch.elseBlock());
    Plan plan =
        choose(op, branch.thenYield().getOperands(),
               branch.elseYield().getOperands(), /*isSecondSharded=*/true);
    send(branch.thenYield(), plan);
    send(branch.elseYield(), plan);
    receiveResults(op, plan);
    return;
  }
  Block &last = op->getRegions().back().front();
  ValueRange next = last.back().getOperands();
  Plan entering = choose(op, op->getOperands().take_back(next.size()), next,
                         /*isSecondSharded=*/false);
  send(op, entering);
  receive(first, entering);
  visit(first);
  Plan leaving = entering;
  if (auto condition = dyn_cast<scf::ConditionOp>(first.back())) {
    leaving = choose(op, condition.getArgs(), condition.getArgs(),
                     /*isSecondSharded=*/true);
    send(condition, leaving);
    receive(last, leaving);
    visit(last);
  }
  send(&last.back(), entering);
  receiveResults(op, leaving);
}

} // namespace tercet
