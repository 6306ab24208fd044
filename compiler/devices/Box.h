#ifndef TERCET_COMPILER_DEVICES_BOX_H
#define TERCET_COMPILER_DEVICES_BOX_H

#include "compiler/ir/Index.h"

#include "mlir/IR/BuiltinTypes.h"

namespace tercet {

/// A part of a loop, or of one dimension of a tensor.
struct Range {
  /// Which of the ranges that `cut` gives it is. That tells dynamic ranges of
  /// one dimension apart without comparing values.
  struct Share {
    bool operator==(const Share &) const = default;

    int64_t part;
    int64_t parts;
    int64_t granule;
  };

  static Range getWhole(Builder &b, Index size);
  /// Nearly equal ranges that start at multiples of `granule`, or are empty.
  static llvm::SmallVector<Range, 0> cut(Index size, int64_t parts,
                                         int64_t granule);
  /// From `first` up to `end`, as far as that is in [0, size).
  static Range clamp(Index first, Index end, Index size);

  /// These take ranges of one dimension, and are false if that is not known.
  bool isSame(const Range &other) const;
  bool isApart(const Range &other) const;
  Range intersect(const Range &other) const;

  bool isWhole() const { return share && share->parts == 1; }
  bool startsAtMultipleOf(int64_t factor) const;

  Index start;
  Index size;
  std::optional<Share> share;
};

/// A range for each dimension or loop.
using Box = llvm::SmallVector<Range, 0>;

Box getWholeBox(Builder &b, llvm::ArrayRef<Index> sizes);
Box getWholeBox(Builder &b, mlir::Value tensor);
bool isSame(const Box &x, const Box &y);
/// True only if that is known when compiling.
bool isEmpty(const Box &box);
bool isStatic(const Box &box);

/// The type of that part of a tensor.
mlir::RankedTensorType getType(const Box &box, mlir::Value tensor);

/// How an op or a tensor is divided.
struct Cuts {
  struct Axis {
    /// A loop or a dimension.
    unsigned position;
    llvm::SmallVector<Range, 0> ranges;
  };

  /// `whole`, narrowed to that cell.
  Box getCell(const Box &whole, size_t cell) const;
  /// Calls `visit` with `whole` narrowed to each cell that is not empty, in
  /// order.
  void forEachCell(
      const Box &whole,
      llvm::function_ref<void(const Box &, int64_t device)> visit) const;

  llvm::SmallVector<Axis, 0> axes;
  /// For each cell, in row-major order of the axes.
  llvm::SmallVector<int64_t> devices;
};

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_BOX_H
