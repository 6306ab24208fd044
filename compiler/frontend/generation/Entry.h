#ifndef TERCET_COMPILER_FRONTEND_GENERATION_ENTRY_H
#define TERCET_COMPILER_FRONTEND_GENERATION_ENTRY_H

#include "compiler/frontend/builder/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet::frontend {

/// The entry function, whose inputs and outputs are added as they are met.
class Entry {
public:
  /// A size, or the name of a dynamic one.
  using Dimension = std::variant<int64_t, llvm::StringRef>;

  Entry(Builder &builder, mlir::ModuleOp module);

  Tensor addInput(const llvm::Twine &name, mlir::Type type,
                  llvm::ArrayRef<Dimension> dimensions);
  /// An output that has an input's name is its new value, in the same memory.
  void addOutput(const llvm::Twine &name, const Tensor &output);
  void finish();

private:
  mlir::DictionaryAttr describe(const llvm::Twine &name, const Tensor &tensor);

  Builder &builder;
  mlir::ImplicitLocOpBuilder &ir;
  mlir::func::FuncOp function;
  std::map<llvm::StringRef, Expr> symbols;
  llvm::SmallVector<mlir::Value> results;
  llvm::SmallVector<mlir::DictionaryAttr> inputs, outputs;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_GENERATION_ENTRY_H
