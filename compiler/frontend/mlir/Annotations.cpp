#include "compiler/frontend/mlir/Annotations.h"

#include "compiler/ir/Ops.h"
#include "runtime/abi/HostAbi.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

static std::optional<int64_t> readInteger(Attribute attribute, int64_t least,
                                          int64_t most) {
  auto integer = dyn_cast_if_present<IntegerAttr>(attribute);
  std::optional<int64_t> value;
  if (integer)
    value = integer.getValue().trySExtValue();
  return value >= least && value <= most ? value : std::nullopt;
}

std::optional<int64_t> readDevice(Attribute attribute) {
  return readInteger(attribute, 0, abi::kMaxDevices - 1);
}

FailureOr<Sharding> readSharding(function_ref<InFlightDiagnostic()> error,
                                 Attribute shard, Attribute devices,
                                 size_t limit) {
  auto counts = dyn_cast<ArrayAttr>(shard);
  if (!counts || counts.size() > limit)
    return error() << kShardAttr << " must be a list of at most " << limit
                   << " counts";
  Sharding sharding{SmallVector<int64_t>(limit, 1)};
  int64_t cells = 1;
  for (auto [count, parts] : llvm::zip(counts, sharding.parts)) {
    parts = readInteger(count, 1, abi::kMaxDevices / cells).value_or(0);
    if (parts == 0)
      return error() << "the counts of " << kShardAttr
                     << " must be positive, and their product at most "
                     << abi::kMaxDevices;
    cells *= parts;
  }
  if (!devices)
    llvm::append_range(sharding.devices, llvm::seq(cells));
  else if (auto list = dyn_cast<ArrayAttr>(devices))
    for (Attribute each : list)
      sharding.devices.push_back(readDevice(each).value_or(-1));
  if (std::ssize(sharding.devices) != cells ||
      llvm::is_contained(sharding.devices, -1))
    return error() << kDeviceAttr << " must be a list of " << cells
                   << " devices from 0 to " << abi::kMaxDevices - 1
                   << ", one for each shard";
  return sharding;
}

static LogicalResult readGrid(Operation *op, Attribute shard,
                              Attribute devices) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp && !isa<ScatterOp>(op))
    return emitError(op->getLoc())
           << kShardAttr << " is for linalg ops that have loops and for "
           << "tercet.scatter; other ops follow their operands";
  size_t loops = linalgOp ? linalgOp.getNumLoops()
                          : cast<ScatterOp>(op).getType().getRank();
  size_t limit = loops;
  if (linalgOp)
    if (auto reads = linalgOp.getBlock()->getOps<tensor::ExtractOp>();
        !reads.empty())
      limit += (*std::prev(reads.end())).getIndices().size();
  FailureOr<Sharding> given = readSharding(
      [&] { return emitError(op->getLoc()); }, shard, devices, limit);
  if (failed(given))
    return failure();
  ShardGrid grid{.devices = given->devices};
  for (auto [position, parts] : llvm::enumerate(given->parts))
    if (parts > 1)
      grid.axes.push_back(
          {position < loops
               ? getAffineDimExpr(position, op->getContext())
               : getAffineSymbolExpr(position - loops, op->getContext()),
           parts});
  if (grid.axes.empty())
    pin(op, grid.devices.front());
  else
    grid.attach(op);
  return success();
}

static LogicalResult readAnnotations(Operation *op) {
  Attribute given = op->removeAttr(kDeviceAttr);
  if (Attribute shard = op->removeAttr(kShardAttr))
    return readGrid(op, shard, given);
  if (!given)
    return success();
  std::optional<int64_t> device = readDevice(given);
  if (!device)
    return emitError(op->getLoc())
           << kDeviceAttr << " must be a device from 0 to "
           << abi::kMaxDevices - 1 << ", or a list beside " << kShardAttr;
  if (auto transfer = dyn_cast<TransferOp>(op);
      transfer && std::cmp_not_equal(transfer.getDevice(), *device))
    return emitError(op->getLoc())
           << "the transfer goes to device " << transfer.getDevice()
           << ", but its " << kDeviceAttr << " is device " << *device;
  pinAsAnnotated(op, *device);
  return success();
}

LogicalResult readAnnotations(func::FuncOp entry) {
  // Inner ops first, so that their own annotations win.
  SmallVector<Operation *> ops;
  entry.walk([&](Operation *op) {
    ShardGrid::remove(op);
    if (getPin(op->getLoc()))
      op->setLoc(FusedLoc::get(op->getContext(),
                               cast<FusedLoc>(op->getLoc()).getLocations()));
    ops.push_back(op);
  });
  entry.walk([](Block *block) {
    for (BlockArgument argument : block->getArguments())
      if (getPin(argument.getLoc()))
        argument.setLoc(block->getParentOp()->getLoc());
  });
  return success(llvm::all_of(
      ops, [](Operation *op) { return succeeded(readAnnotations(op)); }));
}

} // namespace tercet
