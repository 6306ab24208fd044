// The innermost loops of every tiled contraction.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_MICROKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_MICROKERNEL_H

#include "backends/cpu/codegen/Chunks.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// A function that multiplies a strip, which is up to `kRows` rows of A, by
/// panels of B, into the same rows of C. A panel is `getColumns()` columns
/// wide, so that its part of the strip fills the vector registers. Kernels
/// share these functions, and what differs between them (addressing, packing,
/// epilogues) stays outside.
struct Microkernel {
  /// With two vectors of B and a broadcast of A, six rows of two vectors fill
  /// 16 registers; six rows of four leave room among 32.
  static constexpr int64_t kRows = 6;

  /// `kRows` rows of memory that the caller touches next. Before each panel,
  /// `lines` lines of each row are fetched, so that the arithmetic hides their
  /// misses. These are in bytes, and may lie anywhere.
  struct Fetch {
    Index address;
    Index rowStride;
    Index panelStride;
    Index lines;
  };
  static constexpr size_t kFetches = 2;
  static constexpr int64_t kLineBytes = 64;

  /// Offsets and strides are in elements.
  struct Operands {
    /// Sets the flags and their offsets, for a depth that starts at `begin` of
    /// a sum of `k` terms. It lies within one chunk or, with `takesChunks`, is
    /// several whole chunks of a sum that is not compensated. `cOffset` must
    /// have been set. What has not reached the total yet waits at `partial`,
    /// which is laid out like it.
    void placeInSum(Builder &builder, Index begin, Index k,
                    const Chunks &chunks, Index partial);

    mlir::Value a;
    mlir::Value b;
    mlir::Value c;
    /// One for each of `kRows`. A row's elements are consecutive.
    llvm::SmallVector<Index> aOffsets;
    Index bOffset;
    /// Between panels if B is packed, and between its rows otherwise.
    Index bStride;
    /// The same place in a later block of B, which is fetched meanwhile, at one
    /// `kPrefetchShares`th of the pace at which B is read.
    Index bAhead;
    Index cOffset;
    Index cStride;
    Index rows;
    Index panels;
    Index depth;
    /// With `takesChunks`, the sums are added to C and start again from 0 after
    /// this much depth.
    Index chunk = depth;
    /// The sums start from those at this place of `c` if `resumes`, or from 0.
    Index resumeOffset = cOffset;
    mlir::Value resumes;
    /// Whether they are then added to C, or overwrite it.
    mlir::Value accumulate;
    /// Whether what that addition rounds away is kept, at `resumeOffset`.
    mlir::Value compensates;
    /// With `hasGaps`: how much of the depth comes before the first gap in a
    /// row of A, how much between two, and the length of one.
    llvm::SmallVector<Index> gaps;
    /// With `takesFetches`: `kFetches` of them.
    llvm::SmallVector<Fetch, kFetches> fetches;
  };
  static constexpr int64_t kPrefetchShares = 4;
  /// How far ahead of its use a weight that streams from memory is fetched.
  static constexpr int64_t kBytesAhead = 8192;

  std::string getName() const;
  int64_t getColumns() const { return lanes * vectors; }
  int64_t getPieceColumns() const { return getColumns() / pieces; }
  bool operator==(const Microkernel &) const = default;

  void call(Builder &b, const Operands &operands) const;
  void define(mlir::ModuleOp module) const;

  mlir::Type element;
  int64_t lanes;
  int64_t vectors;
  /// Each panel of B is `depth` consecutive rows of `getColumns()` elements.
  bool isPacked;
  /// Fetches a packed B just ahead of itself, at its own pace, in place of
  /// `bAhead`. That slows it if B is in cache. It takes only `kRows` rows.
  bool isStreaming = false;
  /// A row of A is in evenly spaced runs, as a convolution's window is.
  bool hasGaps = false;
  /// Does several chunks of a panel before the next panel, so that a weight in
  /// memory is read in the order in which it lies. That loop slows a short
  /// call.
  bool takesChunks = false;
  bool takesFetches = false;
  /// A panel of a packed B lies as this many narrower ones, one after another
  /// (WeightLayout.h).
  int64_t pieces = 1;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MICROKERNEL_H
