// Tensors that cross a boundary in pieces: the entry's, or that of a loop or a
// branch. Both sides know one `Sharding`, and work the boxes out from that.

#ifndef TERCET_COMPILER_DEVICES_SHARDS_H
#define TERCET_COMPILER_DEVICES_SHARDS_H

#include "compiler/devices/Pieces.h"
#include "compiler/ir/Placement.h"

namespace tercet {

/// Nothing unless the layout is one that `Range::cut` gives.
std::optional<Sharding> findSharding(const Layout &layout);
/// That which the annotation of the tensor's op asks for.
std::optional<Sharding> findAnnotatedSharding(mlir::Value tensor);

llvm::SmallVector<mlir::Type> getShardTypes(Builder &b, mlir::Type type,
                                            const Sharding &sharding);

/// Has the pieces of a sharded argument of the entry be its shards.
void takeShards(Pieces &pieces, mlir::BlockArgument argument,
                const Sharding &sharding);
/// Gives each shard, of its type and for use on its device.
Values fetchShards(Pieces &pieces, mlir::Value tensor,
                   const Sharding &sharding);
/// Gives a `tercet.join_shards` of that type.
mlir::Value joinShards(Builder &b, mlir::Type type, mlir::ValueRange shards,
                       const Sharding &sharding);
/// Has the shards stand for `tensor`, which is then unused. Gives the op that
/// has taken its place, to be erased once nothing reads the whole.
mlir::Operation *replaceByShards(Pieces &pieces, mlir::Value tensor,
                                 mlir::ValueRange shards,
                                 const Sharding &sharding);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_SHARDS_H
