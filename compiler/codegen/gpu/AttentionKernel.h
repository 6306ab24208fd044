#ifndef TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::gpu {

/// Whether attention can run as one launch that stores no score.
bool canRecomputeScores(Launcher &launcher, const Attention &attention);
void emitRecomputingScores(Launcher &launcher, const Attention &attention);

/// Whether there are over `limit` scores, and too many queries for the scores
/// to take less memory than the keys do.
mlir::Value hasManyScores(Launcher &launcher, const Attention &attention,
                          int64_t limit);

/// Gives memory to the result of a part that is launched by itself.
void allocateResult(Launcher &launcher, const Fusion &part);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H
