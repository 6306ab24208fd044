// All of a decoder's weights, by what they do.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHTS_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHTS_H

#include "compiler/frontend/ImportOptions.h"
#include "compiler/frontend/checkpoint/Decoder.h"
#include "compiler/frontend/checkpoint/Weight.h"

namespace tercet::frontend {

/// Each is there if the decoder has the feature that needs it.
struct LayerWeights {
  /// Gains, of the norms before and after each half of the layer.
  Tensor beforeAttention, afterAttention, beforeMlp, afterMlp;
  Tensor queryGains, keyGains;
  std::optional<Tensor> sinks;
  /// For queries, keys and values, or one for all three.
  llvm::SmallVector<Weight, 0> toHeads;
  /// For the MLP's gate and its other half, or one for both.
  llvm::SmallVector<Weight, 0> toHidden;
  Weight fromHeads, fromHidden;
  /// With it, the MLP's weights are stacks.
  std::optional<Weight> router;
  /// Whether one weight has the MLP's two halves in turns.
  bool interleavesHidden = false;
};

struct Weights {
  Weight embedding, toLogits;
  Tensor lastGains;
  std::vector<LayerWeights> layers;
  Activations activations;
  mlir::Type cacheType;
};

/// The result is of no use if the checkpoint then has a problem.
Weights readWeights(Builder &builder, Checkpoint &checkpoint,
                    const Decoder &decoder, const ImportOptions &options);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHTS_H
