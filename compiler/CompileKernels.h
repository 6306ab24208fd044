#ifndef TERCET_COMPILER_COMPILEKERNELS_H
#define TERCET_COMPILER_COMPILEKERNELS_H

#include "compiler/ObjectCache.h"

namespace tercet {

struct CompiledKernels {
  /// As yet without constants.
  artifact::Executable executable;
  /// For each kernel.
  std::vector<Packings> packings;
};

/// Chooses, emits, compiles and links `kernels`, whose positions are their
/// ordinals, on the context's threads. `target` names what is dumped.
mlir::FailureOr<CompiledKernels>
compileKernels(mlir::MLIRContext &context, llvm::StringRef target,
               const CodeGenerator &generator,
               llvm::ArrayRef<mlir::func::FuncOp> kernels, ObjectCache &cache);

} // namespace tercet

#endif // TERCET_COMPILER_COMPILEKERNELS_H
