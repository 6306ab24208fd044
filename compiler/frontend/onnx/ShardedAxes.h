// From the axes of a node's tensors to the loops of the ops that it became.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_SHARDEDAXES_H
#define TERCET_COMPILER_FRONTEND_ONNX_SHARDEDAXES_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

struct Sharding {
  std::string name;
  const Tensor *tensor = nullptr;
  bool isOutput = false;
  /// Pairs of an axis and how many parts it has.
  llvm::SmallVector<std::pair<int64_t, int64_t>> axes;
  /// For each shard in row-major order, a bit for each device that has it.
  llvm::SmallVector<uint64_t> holders;
};

void pinOps(llvm::ArrayRef<mlir::Operation *> ops, int64_t device);

/// Each piece of an op runs on the first device that has all that it reads.
/// Outputs decide only for ops that no sharded input reaches.
mlir::LogicalResult shardOps(Builder &builder,
                             llvm::ArrayRef<Sharding> shardings,
                             llvm::ArrayRef<mlir::Operation *> ops);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_SHARDEDAXES_H
