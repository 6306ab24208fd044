// A language model may look its tokens up in the same matrix that it multiplies
// by for its logits. The matmul wants that packed, and a plain copy for the
// lookup would be up to a quarter of a small model.

#ifndef TERCET_COMPILER_WEIGHTS_PACKEDLOOKUPS_H
#define TERCET_COMPILER_WEIGHTS_PACKEDLOOKUPS_H

#include "compiler/weights/Packing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// For each of a module's `kernels`, the packings that it can share. `wanted`
/// has those that each has asked for.
std::vector<Packings>
findPackedLookups(llvm::ArrayRef<mlir::func::FuncOp> kernels,
                  llvm::ArrayRef<Packings> wanted);

/// A copy of `kernel` that takes those arguments packed.
mlir::OwningOpRef<mlir::func::FuncOp> lookUpInPacked(mlir::func::FuncOp kernel,
                                                     const Packings &packings);

} // namespace tercet

#endif // TERCET_COMPILER_WEIGHTS_PACKEDLOOKUPS_H
