#ifndef TERCET_BACKENDS_CPU_CODEGEN_BLOCKING_H
#define TERCET_BACKENDS_CPU_CODEGEN_BLOCKING_H

#include "backends/cpu/codegen/Chunks.h"
#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Task.h"
#include "compiler/ir/Threshold.h"

namespace tercet::cpu {

/// A packed block of one factor is read again for each part of the other, so it
/// has to stay in L2, beside the next block and the sums. Tuned on a core with
/// 512 KiB.
inline constexpr Threshold kBlockBytes{"block bytes", 192 << 10, 512};

/// `count` things, cut into `blocks` whose sizes differ by at most one.
struct Cut {
  Index getStart(Index block) const { return block * count / blocks; }
  Index getLargest() const { return count.ceilDiv(blocks); }

  Index count;
  Index blocks;
};

/// How a matmul is cut up for the caches and the threads. It is worked out at
/// run time, from the sizes, and never changes the order of any sum. A unit of
/// work is one block of strips by one block of panels, over all blocks of
/// depth.
struct Blocking {
  struct Problem {
    Index batch;
    Index m;
    Index n;
    Index k;
    /// So few rows meet a matrix of B that it is not worth packing.
    mlir::Value hasFewRows;
    Chunks chunks;
    int64_t depthMultiple;
    bool isPrepacked;
    /// B is a weight that one strip can use without packing it.
    bool isStreamable;
    /// The rows of B are contiguous and need no conversion.
    bool isReadableInPlace;
    /// A is transposed again for each block of panels.
    bool turnsA;
  };
  static Blocking choose(Task &task, const Problem &problem,
                         const Microkernel &microkernel);

  Cut strips;
  Cut panels;
  /// Every block of depth but the last has this size, which is never 0. Each
  /// is whole chunks, or lies within one.
  Index depth;
  /// At least 1, so that a sum of nothing is still written.
  Index depthBlocks;
  Index tasks;
  /// B would be used only once after packing, so it is not packed.
  mlir::Value readsInPlace;
  /// Likewise, for a weight. There is one block of depth.
  mlir::Value streamsWeight;
  /// Consecutive units share their strips and not their panels.
  mlir::Value isRowMajor;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_BLOCKING_H
