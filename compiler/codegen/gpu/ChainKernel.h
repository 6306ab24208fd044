#ifndef TERCET_COMPILER_CODEGEN_GPU_CHAINKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_CHAINKERNEL_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Builds a chain as one launch that stores no score, for the sizes that this
/// suits, and otherwise with `emitParts`. Says whether any size may suit.
bool emitChain(Launcher &launcher, llvm::ArrayRef<Part> parts,
               llvm::function_ref<void()> emitParts);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_CHAINKERNEL_H
