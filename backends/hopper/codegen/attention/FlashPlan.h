#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHPLAN_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHPLAN_H

#include "backends/hopper/codegen/wgmma/Tiling.h"
#include "compiler/codegen/PlainSoftmax.h"
#include "compiler/codegen/gpu/AttentionRows.h"

namespace tercet::hopper {

/// Threads move the factors in runs of 16 bytes.
inline constexpr int64_t kRun = 8;

/// One of attention's two products. A factor of more bits than WGMMA takes is
/// the exact sum of several parts, and each part of A meets each part of B.
struct FlashProduct {
  /// Gives f32 that each fit `type`.
  Values split(Builder &b, mlir::Value element, int side) const;
  /// Splits a run, and gives each part's four words.
  llvm::SmallVector<Values> packRun(Builder &b, mlir::ValueRange run,
                                    int side) const;
  /// The bits of an element's size, or those of NaN if it is not moderate.
  /// Parts of such a one could overflow, underflow or turn infinity into NaN.
  Bits measure(Builder &b, mlir::Value element, int side) const;

  /// f16 or bf16.
  mlir::Type type;
  std::array<int64_t, 2> parts = {};
  /// The size of a head, and what that takes in shared memory.
  int64_t length = 0, pitch = 0;
};

/// All that is chosen when compiling.
struct FlashPlan {
  /// Null if tensor cores do not suit.
  static std::unique_ptr<FlashPlan> make(gpu::Launcher &launcher,
                                         const Attention &attention);
  FlashPlan(gpu::Launcher &launcher, const Attention &attention,
            const PlainSoftmax &softmax);

  int64_t countConsumerWarps() const { return rows / kRowsPerWarp; }
  /// Of one part of a tile of keys or of values, and of all its parts.
  int64_t countPartBytes(const FlashProduct &product) const {
    return keys * product.pitch * 2;
  }
  int64_t countTileBytes(const FlashProduct &product) const {
    return countPartBytes(product) * product.parts[kB];
  }
  int64_t countQueryPartBytes() const { return rows * scores.pitch * 2; }

  // Offsets in shared memory, which starts with the stages. Each holds a tile
  // of keys or of values.
  int64_t getQueriesStart() const { return stages * stageBytes; }
  /// For a conversion of the shares' layout, if that is not left out.
  int64_t getStagingStart() const {
    return getQueriesStart() + countQueryPartBytes() * scores.parts[kA];
  }
  /// A word for each row, and then one for each consumer warp.
  int64_t getWordsStart() const { return getStagingStart() + stagingBytes; }
  Ring::Shape getRing() const;

  const Attention &attention;
  gpu::AttentionRows layout;
  PlainSoftmax softmax;
  std::optional<ScoreMask> mask;
  FlashProduct scores, output;
  bool sweepsOnce = true;
  /// Of a block, and of a tile.
  int64_t rows = 0, keys = 0;
  int64_t stageBytes = 0, stagingBytes = 0, stages = 0;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHPLAN_H
