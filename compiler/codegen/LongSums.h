// Adding terms one by one to a float loses more the larger the sum has grown:
// in f32, 2^24 + 1 is 2^24. So every kernel sums a chunk of its terms at a
// time, and adds each chunk's sum to a total. Chunks depend on sizes alone, and
// never on the number of threads.
//
//  - A reduction has short chunks and a compensated total (Kahan's), so its
//    error does not grow with its length.
//  - A tiled contraction has no time for that. Its chunks are long, and its
//    total is a plain sum.

#ifndef TERCET_COMPILER_CODEGEN_LONGSUMS_H
#define TERCET_COMPILER_CODEGEN_LONGSUMS_H

#include "compiler/ir/Index.h"

namespace tercet {

inline constexpr int64_t kReductionChunk = 16;
inline constexpr int64_t kContractionChunk = 256;
/// For tensor cores whose sums fill the registers, and leave none for a total.
/// They round once for every 8 to 32 products.
inline constexpr int64_t kTensorCoreChunk = 32 << 10;

/// The chunk of a contraction in which an accumulator takes `terms` additions:
/// a power of two from `kContractionChunk` up. It follows their square root,
/// since the total then rounds no more often than a chunk's sum does.
Index chooseChunk(Builder &b, Index terms);

/// A scalar or vector sum whose value is `total + rest`.
struct CompensatedSum {
  /// Moves `rest` into the total, and keeps in `rest` what that rounds away.
  /// The terms of the next chunk are added to `rest`.
  CompensatedSum carry(Builder &b) const;

  mlir::Value total;
  mlir::Value rest;
};

/// -0, which changes nothing that it is added to.
mlir::Value makeEmptySum(Builder &b, mlir::Type type);

/// `for (i = begin; i < end; i += step)`, where `begin` is not negative.
struct TermLoop {
  Index begin;
  Index end;
  Index step;
};

/// Runs a nest of loops whose `body` folds one term into each accumulator, and
/// gives the results. An accumulator whose combiner is a float addition is
/// compensated after at most `chunk` terms. There is a combiner for each
/// accumulator, or none at all.
Values forTerms(
    Builder &b, llvm::ArrayRef<TermLoop> loops,
    llvm::ArrayRef<mlir::Operation *> combiners, int64_t chunk,
    mlir::ValueRange initial,
    llvm::function_ref<Values(llvm::ArrayRef<Index>, mlir::ValueRange)> body);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_LONGSUMS_H
