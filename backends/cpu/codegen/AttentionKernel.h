#ifndef TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H

#include "backends/cpu/codegen/Matmul.h"
#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Task.h"

namespace tercet::cpu {

/// The products of the scores and of the output, as yet without columns.
std::array<Matmul, 2> getProducts(const Attention &attention);

/// Builds the task, whose softmax runs in vectors of `width` lanes. Gives the
/// microkernels that it calls.
llvm::SmallVector<Microkernel>
emitAttentionKernel(Task &task, const std::array<Matmul, 2> &products,
                    const Fusion &softmax, const Target &target, int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H
