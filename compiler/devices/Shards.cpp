#include "compiler/devices/Shards.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {
namespace {

struct Axis {
  unsigned dimension;
  int64_t parts, granule;
};

/// `devices` are in row-major order of the axes, which may have any order.
std::optional<Sharding> arrange(size_t rank, ArrayRef<Axis> axes,
                                ArrayRef<int64_t> devices) {
  Sharding sharding{SmallVector<int64_t>(rank, 1), llvm::to_vector(devices)};
  for (Axis axis : axes) {
    if (std::exchange(sharding.parts[axis.dimension], axis.parts) != 1)
      return std::nullopt;
    sharding.granules[axis.dimension] = axis.granule;
  }
  for (auto [cell, device] : llvm::enumerate(devices)) {
    SmallVector<int64_t> position(rank);
    auto rest = static_cast<int64_t>(cell);
    for (Axis axis : llvm::reverse(axes)) {
      position[axis.dimension] = rest % axis.parts;
      rest /= axis.parts;
    }
    int64_t number = 0;
    for (auto [parts, part] : llvm::zip_equal(sharding.parts, position))
      number = number * parts + part;
    sharding.devices[number] = device;
  }
  return devices.size() > 1 ? std::optional(sharding) : std::nullopt;
}

Cuts cut(const Box &whole, const Sharding &sharding) {
  Cuts cuts{.devices = sharding.devices};
  for (auto [dimension, range, parts, granule] :
       llvm::enumerate(whole, sharding.parts, sharding.granules))
    if (parts > 1)
      cuts.axes.push_back({static_cast<unsigned>(dimension),
                           Range::cut(range.size, parts, granule)});
  return cuts;
}

/// Gives false if all shards are known to be empty.
bool define(Pieces &pieces, Value tensor, const Box &whole, const Cuts &cuts,
            ValueRange shards) {
  Layout layout{.cuts = cuts};
  for (auto [cell, shard, device] : llvm::enumerate(shards, cuts.devices))
    if (Box box = cuts.getCell(whole, cell); !isEmpty(box)) {
      PinScope scope(pieces.b, device);
      layout.pieces.push_back(
          {box,
           pieces.b.createOrFold<tensor::CastOp>(getType(box, tensor), shard),
           device});
    }
  if (layout.pieces.empty())
    return false;
  pieces.define(tensor, std::move(layout));
  return true;
}

void replaceByEmpty(Builder &b, Value tensor, const Box &whole) {
  Value empty = b.createOrFold<tensor::CastOp>(tensor.getType(),
                                               createEmpty(b, whole, tensor));
  tensor.replaceUsesWithIf(empty, [](OpOperand &use) {
    return !isa<ShardOp, tensor::DimOp>(use.getOwner());
  });
}

} // namespace

std::optional<Sharding> findSharding(const Layout &layout) {
  SmallVector<Axis> axes;
  for (const auto &[position, ranges] : layout.cuts.axes) {
    std::optional<Range::Share> share = ranges.front().share;
    if (!share) {
      // A reshape may have left static ranges that are as even as any.
      share = Range::Share{0, std::ssize(ranges), 1};
      const Range &last = ranges.back();
      if (!isStatic(ranges) ||
          !isSame(ranges, Range::cut(last.start + last.size, share->parts, 1)))
        return std::nullopt;
    }
    if (share->parts != std::ssize(ranges))
      return std::nullopt;
    axes.push_back({position, share->parts, share->granule});
  }
  return axes.empty() ? std::nullopt
                      : arrange(layout.pieces.front().box.size(), axes,
                                layout.cuts.devices);
}

std::optional<Sharding> findAnnotatedSharding(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  std::optional<ShardGrid> grid = op ? ShardGrid::get(op) : std::nullopt;
  if (!grid)
    return std::nullopt;
  size_t rank = cast<ShapedType>(tensor.getType()).getRank();
  auto generic = dyn_cast<linalg::GenericOp>(op);
  AffineMap map =
      generic ? generic.getIndexingMapMatchingResult(cast<OpResult>(tensor))
              : AffineMap::getMultiDimIdentityMap(rank, op->getContext());
  SmallVector<Axis> axes;
  for (auto [along, parts] : grid->axes) {
    std::optional<unsigned> dimension = map.getResultPosition(along);
    if (!dimension)
      return std::nullopt;
    axes.push_back({*dimension, parts, 1});
  }
  return arrange(rank, axes, grid->devices);
}

SmallVector<Type> getShardTypes(Builder &b, Type type,
                                const Sharding &sharding) {
  auto tensor = cast<RankedTensorType>(type);
  // Cutting constants builds no op.
  Box whole;
  for (int64_t size : tensor.getShape())
    whole.push_back(Range::getWhole(b, Index(b, std::max<int64_t>(size, 0))));
  Cuts cuts = cut(whole, sharding);
  return llvm::map_to_vector(
      llvm::seq(cuts.devices.size()), [&](size_t cell) -> Type {
        SmallVector<int64_t> shape(tensor.getShape());
        Box box = cuts.getCell(whole, cell);
        for (auto [size, range] : llvm::zip_equal(shape, box))
          if (!ShapedType::isDynamic(size))
            size = range.size.getConstant().value_or(0);
        return tensor.clone(shape);
      });
}

void takeShards(Pieces &pieces, BlockArgument argument,
                const Sharding &sharding) {
  Builder &b = pieces.b;
  Box whole = getWholeBox(b, argument);
  Cuts cuts = cut(whole, sharding);
  Values shards;
  for (auto [cell, device] : llvm::enumerate(cuts.devices)) {
    Box box = cuts.getCell(whole, cell);
    Values starts, sizes;
    for (const Range &range : box) {
      starts.push_back(range.start);
      sizes.push_back(range.size);
    }
    auto shard = b.create<ShardOp>(getType(box, argument), argument, cell,
                                   starts, sizes);
    pin(shard, device);
    shards.push_back(shard);
  }
  if (!define(pieces, argument, whole, cuts, shards))
    replaceByEmpty(b, argument, whole);
}

Values fetchShards(Pieces &pieces, Value tensor, const Sharding &sharding) {
  Builder &b = pieces.b;
  Box whole = getWholeBox(b, tensor);
  Cuts cuts = cut(whole, sharding);
  Pieces::Askers askers(pieces, cuts.devices);
  SmallVector<Type> types = getShardTypes(b, tensor.getType(), sharding);
  Values shards;
  for (auto [cell, device, type] : llvm::enumerate(cuts.devices, types))
    shards.push_back(b.createOrFold<tensor::CastOp>(
        type, pieces.fetch(tensor, cuts.getCell(whole, cell), device)));
  return shards;
}

Value joinShards(Builder &b, Type type, ValueRange shards,
                 const Sharding &sharding) {
  ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  Values sizes(shape.size());
  int64_t stride = 1;
  for (int64_t dimension : llvm::reverse(llvm::seq(std::ssize(shape)))) {
    Index size(b, 0);
    for (int64_t part = 0; part < sharding.parts[dimension]; ++part)
      size = size + getSize(b, shards[part * stride], dimension);
    sizes[dimension] = size;
    stride *= sharding.parts[dimension];
  }
  return b.create<JoinShardsOp>(type, shards, sizes, sharding.parts,
                                sharding.devices);
}

Operation *replaceByShards(Pieces &pieces, Value tensor, ValueRange shards,
                           const Sharding &sharding) {
  Builder &b = pieces.b;
  Value joined = joinShards(b, tensor.getType(), shards, sharding);
  Box whole = getWholeBox(b, joined);
  for (Operation *user : llvm::to_vector(tensor.getUsers()))
    if (auto size = dyn_cast<tensor::DimOp>(user)) {
      size.replaceAllUsesWith(
          Value(whole[size.getConstantIndex().value_or(0)].size));
      size.getSourceMutable().set(shards.front());
    }
  tensor.replaceAllUsesWith(joined);
  if (!define(pieces, joined, whole, cut(whole, sharding), shards))
    replaceByEmpty(b, joined, whole);
  return joined.getDefiningOp();
}

} // namespace tercet
