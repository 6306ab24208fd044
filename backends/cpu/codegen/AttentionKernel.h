#ifndef TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H

#include "backends/cpu/codegen/Matmul.h"
#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/PlainSoftmax.h"

namespace tercet::cpu {

/// A configuration of the path `attention` (Choose.h).
struct AttentionPlan {
  static AttentionPlan configure(const Attention &attention,
                                 const Target &target,
                                 const CompileOptions &options,
                                 const ConfigurationReader &reader);

  /// Those of the scores and of the output.
  std::array<Matmul, 2> products;
  Fusion softmax;
  /// The lanes of the softmax's vectors.
  int64_t width = 1;
  /// Unless the softmax runs as it is written.
  std::optional<PlainSoftmax> plain;
  bool isOnline = false;
  bool splitsKeys = false;
  /// If masked keys are left out.
  std::optional<ScoreMask> mask;
};

/// The products of the scores and of the output, as yet without columns.
std::array<Matmul, 2> getProducts(const Attention &attention);

/// One that both products can have, once they have columns.
Matmul::Unit findAttentionUnit(const std::array<Matmul, 2> &products,
                               const Target &target,
                               const CompileOptions &options);

/// Builds the task, and gives the microkernels that it calls.
llvm::SmallVector<Microkernel> emitAttentionKernel(Task &task,
                                                   const AttentionPlan &plan,
                                                   const Target &target);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ATTENTIONKERNEL_H
