// A compound kernel (ir/Kernel.h) is one launch if all its dynamic sizes are 1:
//
//   every block           runs the prologue, into memory of its own
//   every block           takes its share of the contractions
//   the last one to end   runs the tail
//
// Otherwise each part has launches of its own.

#ifndef TERCET_COMPILER_CODEGEN_GPU_COMPOUNDKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_COMPOUNDKERNEL_H

#include "compiler/codegen/gpu/Matvec.h"

namespace tercet::gpu {

/// Gives scratch to the tensors that only pass from one part to another.
void allocateBetweenParts(Launcher &launcher, const TypedKernel &kernel);

/// The callbacks take the position of a part. `createMatvec` may give null, and
/// the parts are then never joined. Describes what it has built.
std::string
emitCompound(Launcher &launcher, const TypedKernel &kernel, bool joins,
             llvm::function_ref<std::string(size_t)> emitPart,
             llvm::function_ref<std::unique_ptr<Matvec>(size_t)> createMatvec);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_COMPOUNDKERNEL_H
