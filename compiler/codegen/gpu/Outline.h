#ifndef TERCET_COMPILER_CODEGEN_GPU_OUTLINE_H
#define TERCET_COMPILER_CODEGEN_GPU_OUTLINE_H

#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/gpu/HostFunction.h"

namespace tercet::gpu {

/// A function that a GPU runs. Its first arguments are those of the body that
/// it came from, and the rest are its parameters.
struct Entry {
  /// A value of the host's that the entry takes as one word.
  struct Parameter {
    /// For a buffer, its pointer.
    mlir::Value word;
    /// A memref for a buffer, and otherwise an `i64`.
    mlir::BlockArgument argument;
    std::optional<Buffer> buffer;
  };

  mlir::func::FuncOp function;
  llvm::SmallVector<Parameter> parameters;
};

/// Moves the body of a launch out of the host's function, into one that is in
/// no module yet. References (HostFunction.h) to anything but buffers stay in
/// it. Without `alignments`, nothing is said of the parameters' alignment.
Entry outline(mlir::Region &body, llvm::StringRef name,
              const AlignmentAnalysis *alignments);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_OUTLINE_H
