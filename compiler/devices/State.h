// Decides which arguments and results of the entry are sharded.

#ifndef TERCET_COMPILER_DEVICES_STATE_H
#define TERCET_COMPILER_DEVICES_STATE_H

#include "runtime/artifact/Contents.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// Shards each donated input that a scatter updates, such as a cache, over that
/// many devices. The work that reads it then follows, so it never moves.
void shardState(mlir::func::FuncOp entry, const artifact::Contents &contents,
                int64_t devices);

/// Gives a donated input and its output one sharding, or reports that they
/// differ. Then records all shardings in the signature.
mlir::LogicalResult describeShardings(mlir::func::FuncOp entry,
                                      artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_STATE_H
