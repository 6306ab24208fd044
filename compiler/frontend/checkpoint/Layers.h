#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H

#include "compiler/frontend/checkpoint/Weights.h"
#include "compiler/frontend/generation/Generation.h"

namespace tercet::frontend {

/// The f32 logits after the tokens that are wanted.
mlir::FailureOr<Tensor> computeLogits(Builder &builder, const Decoder &decoder,
                                      const Weights &weights,
                                      Generation &generation, int64_t devices,
                                      bool usesCollectives);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_LAYERS_H
