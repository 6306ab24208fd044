#ifndef TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H

#include "compiler/codegen/gpu/Matmul.h"
#include "compiler/codegen/gpu/OnlineSoftmax.h"

namespace tercet::gpu {

/// The point of an op's loops that gives an element of its result.
Point locate(mlir::linalg::GenericOp op, llvm::ArrayRef<Lanes> indices);
/// With the last of the rows as side 0, and all others as its batch.
Matmul describe(Launcher &launcher, const Fusion &fusion,
                const AttentionProduct &product);
std::optional<OnlineSoftmax> matchSoftmax(const Attention &attention);

/// Whether attention can run as one launch that stores no score.
bool canRecomputeScores(Launcher &launcher, const Attention &attention);
/// If given, `isNeeded` builds an `i1` without which the launch does nothing.
void emitRecomputingScores(Launcher &launcher, const Attention &attention,
                           llvm::function_ref<mlir::Value()> isNeeded = {});

/// Whether there are over `limit` scores, and too many queries for the scores
/// to take less memory than the keys do.
mlir::Value hasManyScores(Launcher &launcher, const Attention &attention,
                          int64_t limit);

/// Gives memory to the result of a part that is launched by itself.
void allocateResult(Launcher &launcher, const Fusion &part);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_ATTENTIONKERNEL_H
