#ifndef TERCET_COMPILER_GRAPH_OUTLINER_H
#define TERCET_COMPILER_GRAPH_OUTLINER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace tercet {

/// Ops of one block, in order, that have one of the forms of ir/Kernel.h.
using KernelGroup = llvm::SmallVector<mlir::Operation *, 2>;

/// Replaces groups with dispatches, adding each distinct kernel to the module
/// once.
class Outliner {
public:
  explicit Outliner(mlir::ModuleOp module) : module(module) {}
  void outline(const KernelGroup &group);

private:
  mlir::func::FuncOp intern(mlir::func::FuncOp kernel);

  mlir::ModuleOp module;
  llvm::StringMap<mlir::func::FuncOp> kernels;
};

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_OUTLINER_H
