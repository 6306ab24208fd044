// How the host program passes a dispatch's operands to a kernel, on any target.
//
// Buffers: the dispatch's tensors, then each result that is not tied.
// Scalars, as 64-bit words: the dynamic sizes of those tensors (not of the
// results), in order, then the dispatch's scalars.

#ifndef TERCET_COMPILER_CODEGEN_KERNELINTERFACE_H
#define TERCET_COMPILER_CODEGEN_KERNELINTERFACE_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// The argument whose buffer a kernel's result is written into, or null.
mlir::BlockArgument getTiedArgument(mlir::Value result);

/// Whether `tensor` is an argument that is marked `kWeightAttr`.
bool isWeight(mlir::Value tensor);

/// The tensor of `kernel` that each buffer holds.
Values getBufferTensors(mlir::func::FuncOp kernel);
int64_t countWords(mlir::func::FuncOp kernel);

/// The type that a buffer holds `element` as. Two 4-bit elements share an `i8`.
mlir::Type getStorageType(mlir::Type element);

/// These take scalars and vectors alike.
mlir::Value toStorage(Builder &b, mlir::Value value);
mlir::Value fromStorage(Builder &b, mlir::Value stored, mlir::Type element);

mlir::Value toWord(Builder &b, mlir::Value scalar);
mlir::Value fromWord(Builder &b, mlir::Value word, mlir::Type type);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_KERNELINTERFACE_H
