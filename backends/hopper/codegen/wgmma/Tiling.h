// The shape of a block's tile, and what lies where in its shared memory.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILING_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILING_H

#include "backends/hopper/codegen/wgmma/Arithmetic.h"
#include "backends/hopper/codegen/wgmma/Ring.h"
#include "compiler/codegen/gpu/LinearMap.h"

namespace tercet::hopper {

inline constexpr int64_t kWarpgroup = 128, kRowsPerWarp = 16,
                         kRowsPerGroup = 64;

/// What the producer puts into each stage of one input, or of a computed B.
struct Feed {
  int64_t countBytes() const { return lines * depth / span * bits / 8; }
  /// The extents as they lie in shared memory.
  int64_t getInner() const { return isAlongK ? depth : lines; }
  int64_t getOuter() const { return isAlongK ? lines : depth; }
  /// Of one box's row, in elements.
  int64_t getBoxWidth() const;

  int side;
  /// In the contraction's body. The input is null if it is computed.
  mlir::Value value;
  mlir::OpOperand *input;
  bool isParameter;
  int64_t lines;
  int64_t depth;
  /// A parameter has one slot for this much of k.
  int64_t span = 1;
  int64_t bits;
  bool isAlongK = true;
  /// It is a weight, and the artifact has it as the stages do.
  bool isPacked = false;
  /// From `line * depth + k`.
  gpu::LinearMap slots;
  /// In a stage, in bytes.
  int64_t start = 0;
};

/// Maps from a place in a thread, and from a thread, to `line * depth + k`.
struct Distribution {
  gpu::LinearMap places;
  gpu::LinearMap threads;
};

/// As WGMMA takes A from registers: `depth` elements of `bits` in each row of
/// so many warps. With 16 bits, that is also how it leaves its sums.
Distribution distributeOperand(int64_t warps, int64_t depth, int64_t bits);

struct Tiling {
  Tiling(const gpu::Matmul &matmul, const Arithmetic &arithmetic, int64_t rows,
         int64_t columns, const CompileOptions &options);

  bool hasRegisterOperand() const { return !arithmetic.sides[kA].isDirect; }
  int64_t countConsumerWarps() const { return rows / kRowsPerWarp; }

  /// As WGMMA takes A from registers, for all the steps of a stage.
  Distribution getOperandDistribution() const;
  /// As any elementwise work would have A: 16 bytes of a row for each thread.
  Distribution getPlainDistribution() const;
  /// Each thread has all of k for the columns of its sums.
  Distribution getColumnDistribution() const;

  // Offsets in shared memory, which starts with the stages.
  /// Each consumer warp has `kStagingBytes` of its own.
  int64_t getStagingStart() const { return stages * stageBytes; }
  /// Each has a word for each row.
  int64_t getRowValuesStart() const {
    return getStagingStart() + countConsumerWarps() * kStagingBytes;
  }
  /// Two for each stage.
  int64_t getBarriersStart() const {
    return getRowValuesStart() + std::ssize(rowValues) * rows * 4;
  }
  int64_t countSharedBytes() const { return getBarriersStart() + stages * 16; }
  static constexpr int64_t kStagingBytes = 2048;
  Ring::Shape getRing() const {
    // Consumers load an operand to decode, and scales.
    return {stages,
            stageBytes,
            getBarriersStart(),
            countSharedBytes(),
            countConsumerWarps(),
            hasRegisterOperand() || feeds.size() > 2};
  }

  const gpu::Matmul &matmul;
  const Arithmetic &arithmetic;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// The first two are the operands.
  llvm::SmallVector<Feed, 4> feeds;
  /// A's parameters that are the same for all k. Consumers fetch these.
  llvm::SmallVector<mlir::OpOperand *> rowValues;
  /// The blocks that a multiprocessor runs at once.
  int64_t residents = 1;
  int64_t stageBytes = 0;
  /// With fewer than 2, the tiling cannot be used.
  int64_t stages = 0;

private:
  void addOperand(int side);
  void addParameters(int side, mlir::Value value);
  void fitStages();
  bool canPack(int side, mlir::OpOperand *input) const;
  gpu::LinearMap layOutFragments(int64_t bits) const;

  const CompileOptions &options;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILING_H
