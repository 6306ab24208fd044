#ifndef TERCET_BACKENDS_CPU_CODEGEN_CHUNKS_H
#define TERCET_BACKENDS_CPU_CODEGEN_CHUNKS_H

#include "compiler/ir/Index.h"

namespace tercet::cpu {

/// How microkernels cut a sum of `k` products into chunks (compiler/codegen/
/// LongSums.h). That depends on `k` alone, so a result has the same bits
/// however its work is blocked, and in attention as in a matmul of its own.
struct Chunks {
  Chunks(Builder &b, Index k);

  /// Blocks of depth are made of these. It is at most `kContractionChunk`, and
  /// a multiple of any encoded weight's span. Where k has several, they come in
  /// pairs of about the same length.
  Index unit;
  /// Of each chunk but the last. It divides `unit`.
  Index length;
  /// Whether the total is compensated, as it is only where k is huge. What it
  /// rounds away then waits in memory for the next chunk.
  mlir::Value isCompensated;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_CHUNKS_H
