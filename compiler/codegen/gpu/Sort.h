#ifndef TERCET_COMPILER_CODEGEN_GPU_SORT_H
#define TERCET_COMPILER_CODEGEN_GPU_SORT_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Lists of pairs of a key and a position, all of one length, in scratch. They
/// are sorted by key on the GPU, and pairs with equal keys keep their order.
class SortedLists {
public:
  /// `getKey` is built into a body. Nothing runs unless `isWanted` holds.
  SortedLists(Launcher &launcher, mlir::Value isWanted, Index lists,
              Index length,
              llvm::function_ref<Index(Index list, Index position)> getKey);

  // For a body.

  Index getKey(Index list, Index rank) const { return read(keys, list, rank); }
  Index getPosition(Index list, Index rank) const {
    return read(positions, list, rank);
  }
  /// The first rank in [begin, end) whose key is at least `key`, or `end`.
  Index search(Index list, Index begin, Index end, Index key) const;

private:
  Index read(const TensorView &view, Index list, Index rank) const;
  void write(Index half, Index list, Index rank, Index key, Index position);
  void merge(Index list, Index rank, Index run);

  Builder &b;
  Index lists;
  Index length;
  /// Each has two halves, of which `current` holds the lists.
  TensorView keys;
  TensorView positions;
  Index current;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_SORT_H
