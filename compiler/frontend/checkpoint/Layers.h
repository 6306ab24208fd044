#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H

#include "compiler/frontend/checkpoint/PagedAttention.h"
#include "compiler/frontend/checkpoint/Weights.h"

namespace tercet::frontend {

/// The f32 logits after those of `tokens` that `wanted` lists. `caches` has the
/// keys and then the values of each layer, and gets the new ones.
mlir::FailureOr<Tensor> computeLogits(Builder &builder, const Decoder &decoder,
                                      const Weights &weights,
                                      const Batch &batch, const Tensor &tokens,
                                      const Tensor &wanted, Tensors &caches);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H
