#ifndef TERCET_COMPILER_CODEGEN_GPU_HOSTFUNCTION_H
#define TERCET_COMPILER_CODEGEN_GPU_HOSTFUNCTION_H

#include "compiler/Options.h"
#include "compiler/codegen/KernelScope.h"

namespace tercet::gpu {

/// A reference stands for what only a GPU has, in the host's code and in the
/// bodies of its launches, until those are moved out. Its attributes say what.
mlir::Value refer(Builder &b, mlir::Type type, mlir::ValueRange operands,
                  llvm::ArrayRef<mlir::NamedAttribute> attributes);
bool isReference(mlir::Operation *op);

/// What a reference to a memref in global memory holds.
struct Buffer {
  static std::optional<Buffer> match(mlir::Value memref);

  mlir::Value pointer;
  bool isReadOnly;
  /// No launch ever writes it.
  bool isWeight;
};

/// The bytes of a buffer that nothing writes, as a memref of `i32`.
mlir::Value viewAsWords(Builder &b, const Buffer &buffer);

/// Whether `kernel` changes what its caller can see.
bool updatesInPlace(mlir::func::FuncOp kernel);

/// The host code that launches one kernel, while it is being built. It takes a
/// table of the driver's functions, their first argument, the buffers and the
/// words of codegen/KernelInterface.h, and one word about the device.
class HostFunction {
public:
  HostFunction(mlir::ModuleOp module, mlir::func::FuncOp kernel,
               llvm::StringRef name);

  /// Calls the function at `offset` of the table.
  mlir::Value call(size_t offset, mlir::Type result,
                   mlir::ValueRange arguments);
  /// Likewise, for one that takes a count and bits and gives memory.
  mlir::Value allocate(size_t offset, mlir::Type element, Index count);
  /// Likewise, for one that takes nothing and gives memory of `i32`.
  mlir::Value getWords(size_t offset);
  /// An array that holds `words` until the next call of this.
  mlir::Value storeArray(mlir::ValueRange words);

  Index getDeviceWord();
  /// Whether this is the launch that only checks (`kChecksFirstAttr`).
  mlir::Value isChecking();

  /// Once no body is left.
  void eraseReferences();

  Builder b;
  mlir::func::FuncOp function;
  KernelScope scope;

private:
  mlir::func::FuncOp kernel;
  mlir::Value array;
  int64_t arrayWords = 0;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_HOSTFUNCTION_H
