#include "compiler/devices/Affinity.h"

#include "compiler/ir/Flow.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

static std::optional<int64_t> getInteger(Attribute attribute) {
  if (auto integer = dyn_cast_if_present<IntegerAttr>(attribute))
    return integer.getInt();
  return std::nullopt;
}

Affinity::Site &Affinity::addSite(std::optional<int64_t> device) {
  return sites.emplace_back(Site{.device = device.value_or(kUnknown),
                                 .attracts = device != kBesideOperand,
                                 .position = sites.size()});
}

int64_t Affinity::getHome(Value tensor) const {
  Site *site = homes.lookup(tensor);
  return site ? site->device : kUnknown;
}

/// A donated input and its output share a site.
LogicalResult Affinity::addArguments(func::FuncOp entry) {
  results.resize(entry.getNumResults());
  for (BlockArgument input : entry.getArguments()) {
    unsigned position = input.getArgNumber();
    if (entry.getArgAttr(position, kShardAttr))
      continue;
    std::optional<int64_t> device =
        getInteger(entry.getArgAttr(position, kDeviceAttr));
    Site *site = homes[input] = &addSite(device);
    std::optional<int64_t> output =
        getInteger(entry.getArgAttr(position, kDonatedAttr));
    if (!output)
      continue;
    results[*output] = site;
    std::optional<int64_t> other =
        getInteger(entry.getResultAttr(*output, kDeviceAttr));
    if (device && other && device != other)
      return emitError(entry.getLoc())
             << "input " << entry.getArgAttr(position, kNameAttr)
             << " is on device " << *device << ", but is donated to output "
             << entry.getResultAttr(*output, kNameAttr) << " on device "
             << *other << "; put both on one device, or do not donate it";
    site->device = other.value_or(site->device);
  }
  return success();
}

void Affinity::addControlFlow(Operation *op) {
  auto addValues = [&](ValueRange values, ValueRange sameAs) {
    for (auto [position, value] : llvm::enumerate(values)) {
      if (!isTensor(value))
        continue;
      Operation *first = nullptr;
      for (Operation *user : value.getUsers())
        if (getPin(user->getLoc()).value_or(kBesideOperand) != kBesideOperand &&
            !isa<TransferOp>(user) && isa<BlockArgument>(value) &&
            user->getBlock() == value.getParentBlock() &&
            (!first || user->isBeforeInBlock(first)))
          first = user;
      // A carried shard has a pin of its own.
      std::optional<int64_t> device = getPin(value.getLoc());
      if (!device || !isa<BlockArgument>(value))
        device = getPin((first ? first : op)->getLoc());
      homes[value] = &addSite(device);
      if (!sameAs.empty())
        homes[sameAs[position]] = &sites.back();
    }
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    addValues(loop.getRegionIterArgs(), loop.getResults());
    addBlock(*loop.getBody());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    addValues(loop.getBeforeArguments(), {});
    addBlock(*loop.getBeforeBody());
    addValues(loop.getAfterArguments(), loop.getResults());
    addBlock(*loop.getAfterBody());
  } else {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        addBlock(block);
    addValues(op->getResults(), {});
  }

  auto addUses = [&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (isTensor(use.get()))
        homes.at(getReceivers(use).front())->uses.push_back(&use);
  };
  addUses(op);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      addUses(block.getTerminator());
}

void Affinity::addOp(Operation *op) {
  if (auto transfer = dyn_cast<TransferOp>(op)) {
    homes[transfer] = &addSite(transfer.getDevice());
    return;
  }
  if (auto collective = dyn_cast<CollectiveOp>(op)) {
    for (auto [device, use, result] : llvm::zip_equal(
             collective.getDevices(), op->getOpOperands(), op->getResults()))
      (homes[result] = &addSite(device))->uses.push_back(&use);
    return;
  }
  if (auto join = dyn_cast<JoinShardsOp>(op)) {
    for (auto [device, use] : llvm::zip(join.getDevices(), op->getOpOperands()))
      addSite(device).uses.push_back(&use);
    return;
  }
  Site &site = addSite(getPin(op->getLoc()));
  site.op = op;
  op->walk([&](Operation *step) {
    for (OpOperand &use : step->getOpOperands())
      if (isTensor(use.get()))
        site.uses.push_back(&use);
  });
  for (Value result : op->getResults())
    homes[result] = &site;
}

void Affinity::addBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (isa<scf::SCFDialect>(op.getDialect()))
      addControlFlow(&op);
    else if (!isa<arith::ConstantOp, tensor::EmptyOp>(op) &&
             llvm::any_of(op.getResults(), isTensor))
      addOp(&op);
  }
}

int64_t Affinity::followOperands(const Site &site) const {
  constexpr double kTypicalSize = 128;
  std::pair<double, size_t> best(-1, 0);
  int64_t device = kUnknown;
  for (OpOperand *use : site.uses) {
    const Site *home = homes.lookup(use->get());
    if (!home || home->device == kUnknown)
      continue;
    if (isa<ScatterOp, tensor::InsertSliceOp>(use->getOwner()) &&
        cast<DestinationStyleOpInterface>(use->getOwner()).isDpsInit(use))
      return home->device;
    auto type = cast<ShapedType>(use->get().getType());
    auto bits = static_cast<double>(getStorageBits(type.getElementType()));
    for (int64_t size : type.getShape())
      bits *= ShapedType::isDynamic(size) ? kTypicalSize
                                          : static_cast<double>(size);
    // Of equals the later, so that a residual does not pull a pipeline back.
    if (std::pair merit(bits, home->position); merit > best) {
      best = merit;
      device = home->device;
    }
  }
  return device;
}

LogicalResult Affinity::run(func::FuncOp entry) {
  if (failed(addArguments(entry)))
    return failure();
  addBlock(entry.front());
  for (OpOperand &use : entry.front().getTerminator()->getOpOperands()) {
    Site *&site = results[use.getOperandNumber()];
    if (!site)
      site = &addSite(
          getInteger(entry.getResultAttr(use.getOperandNumber(), kDeviceAttr)));
    site->uses.push_back(&use);
  }

  for (Site &site : sites)
    if (site.device == kUnknown)
      site.device = followOperands(site);
  BitVector wasPlaced;
  for (const Site &site : sites)
    wasPlaced.push_back(site.device != kUnknown);
  // Backwards, so that the first user has the last word.
  for (const Site &site : llvm::reverse(sites))
    for (OpOperand *use : site.uses)
      if (Site *home = homes.lookup(use->get());
          home && !wasPlaced[home->position] && home->attracts &&
          site.device != kUnknown)
        home->device = site.device;
  for (Site &site : sites)
    if (site.device == kUnknown)
      site.device = std::max<int64_t>(followOperands(site), 0);
  return success();
}

} // namespace tercet
