#include "compiler/ir/Placement.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

static constexpr StringLiteral kGridAttr = "tercet.grid";

std::optional<int64_t> getPin(Location location) {
  if (auto fused = dyn_cast<FusedLocWith<DictionaryAttr>>(location))
    if (auto device = fused.getMetadata().getAs<IntegerAttr>(kDeviceAttr))
      return device.getValue().trySExtValue();
  return std::nullopt;
}

Location withPin(Location location, int64_t device) {
  Builder builder(location.getContext());
  ArrayRef<Location> inner = location;
  if (getPin(location))
    inner = cast<FusedLoc>(location).getLocations();
  return FusedLoc::get(builder.getContext(), inner,
                       builder.getDictionaryAttr(builder.getNamedAttr(
                           kDeviceAttr, builder.getI64IntegerAttr(device))));
}

void pin(Operation *op, int64_t device) {
  op->setLoc(withPin(op->getLoc(), device));
  op->setAttr(kDeviceAttr, Builder(op).getI64IntegerAttr(device));
}

bool mayVanish(Operation *op) {
  return isa<arith::ConstantOp, linalg::CopyOp, tensor::CastOp,
             tensor::CollapseShapeOp, tensor::EmptyOp, tensor::ExpandShapeOp>(
      op);
}

void pinAsAnnotated(Operation *op, int64_t device) {
  op->walk([&](Operation *each) {
    if (llvm::any_of(each->getResultTypes(), llvm::IsaPred<TensorType>) &&
        !isa<arith::ConstantOp, tensor::EmptyOp, TransferOp>(each) &&
        !getPin(each->getLoc()) && !ShardGrid::get(each))
      pin(each, device);
  });
  if (!mayVanish(op))
    return;
  OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
  for (Value result : op->getResults())
    if (isa<RankedTensorType>(result.getType())) {
      auto moved = builder.create<TransferOp>(op->getLoc(), result, device);
      result.replaceAllUsesExcept(moved, moved);
    }
}

std::optional<ShardGrid> ShardGrid::get(Operation *op) {
  auto fields = op->getAttrOfType<ArrayAttr>(kGridAttr);
  if (!fields)
    return std::nullopt;
  ShardGrid grid;
  for (auto [along, parts] :
       llvm::zip(cast<AffineMapAttr>(fields[0]).getValue().getResults(),
                 cast<DenseI64ArrayAttr>(fields[1]).asArrayRef()))
    grid.axes.push_back({along, parts});
  llvm::append_range(grid.devices,
                     cast<DenseI64ArrayAttr>(fields[2]).asArrayRef());
  return grid;
}

void ShardGrid::attach(Operation *op) const {
  SmallVector<AffineExpr> along;
  SmallVector<int64_t> parts;
  for (Axis axis : axes) {
    along.push_back(axis.along);
    parts.push_back(axis.parts);
  }
  Builder builder(op);
  AffineMap map = AffineMap::inferFromExprList({along}, op->getContext())[0];
  op->setAttr(kGridAttr,
              builder.getArrayAttr({AffineMapAttr::get(map),
                                    builder.getDenseI64ArrayAttr(parts),
                                    builder.getDenseI64ArrayAttr(devices)}));
}

void ShardGrid::remove(Operation *op) { op->removeAttr(kGridAttr); }

void ShardGrid::renumber(Operation *op, ArrayRef<AffineExpr> loops) {
  std::optional<ShardGrid> grid = get(op);
  if (!grid)
    return;
  for (Axis &axis : grid->axes)
    axis.along = axis.along.replaceDims(loops);
  grid->attach(op);
}

std::optional<Sharding> Sharding::get(DictionaryAttr attributes) {
  if (!attributes || !attributes.contains(kShardAttr))
    return std::nullopt;
  auto read = [&](StringRef name) {
    return llvm::to_vector(
        attributes.getAs<DenseI64ArrayAttr>(name).asArrayRef());
  };
  return Sharding{read(kShardAttr), read(kDeviceAttr)};
}

DictionaryAttr Sharding::addTo(MLIRContext *context,
                               DictionaryAttr attributes) const {
  NamedAttrList list(attributes);
  list.set(kShardAttr, DenseI64ArrayAttr::get(context, parts));
  list.set(kDeviceAttr, DenseI64ArrayAttr::get(context, devices));
  return list.getDictionary(context);
}

linalg::GenericOp generalize(RewriterBase &rewriter, linalg::LinalgOp op) {
  std::optional<ShardGrid> grid = ShardGrid::get(op);
  Attribute device = op->getAttr(kDeviceAttr);
  linalg::GenericOp generic =
      linalg::generalizeNamedOp(rewriter, op).value_or(linalg::GenericOp());
  if (generic && grid)
    grid->attach(generic);
  if (generic && device)
    generic->setAttr(kDeviceAttr, device);
  return generic;
}

bool hasPlacements(Operation *entry) {
  auto function = cast<func::FuncOp>(entry);
  for (ArrayAttr all : {function.getArgAttrsAttr(), function.getResAttrsAttr()})
    if (all && llvm::any_of(all.getAsRange<DictionaryAttr>(),
                            [](DictionaryAttr attributes) {
                              return attributes.contains(kDeviceAttr);
                            }))
      return true;
  return entry
      ->walk([](Operation *op) {
        return isa<CollectiveOp, TransferOp>(op) || op->hasAttr(kGridAttr) ||
                       getPin(op->getLoc())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace tercet
