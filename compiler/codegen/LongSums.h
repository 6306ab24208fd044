// Adding terms one by one to a float loses more the larger the sum has grown:
// in f32, 2^24 + 1 is 2^24. So every kernel sums a chunk of its terms at a
// time, and adds each chunk's sum to a total. Chunks depend on sizes alone, and
// never on the number of threads.
//
//  - A reduction has short chunks and a compensated total (Kahan's), so its
//    error does not grow with its length.
//  - A contraction has longer chunks, which cost it next to nothing. A huge one
//    gives up about a tenth of its speed for shorter ones.

#ifndef TERCET_COMPILER_CODEGEN_LONGSUMS_H
#define TERCET_COMPILER_CODEGEN_LONGSUMS_H

#include "compiler/ir/Index.h"
#include "compiler/ir/Threshold.h"

namespace tercet {

inline constexpr int64_t kReductionChunk = 16;
inline constexpr int64_t kContractionChunk = 256;
/// Contractions over more terms than this take `kHugeContractionChunk`.
inline constexpr Threshold kHugeContraction{"huge contraction", 64 << 10,
                                            kContractionChunk};
inline constexpr int64_t kHugeContractionChunk = 64;
/// For tensor cores whose sums fill the registers, and leave none for a total.
/// They round once for every 8 to 32 products.
inline constexpr Threshold kTensorCoreChunk{"chunk on tensor cores", 32 << 10,
                                            kContractionChunk};

/// On the loop over the terms of one chunk, where a sum has several.
inline constexpr llvm::StringLiteral kChunkLoopAttr = "tercet.chunk";

/// How many additions make a chunk of a contraction over `k` terms.
Index chooseChunk(Builder &b, Index k);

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
