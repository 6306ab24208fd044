#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_REBUILDER_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_REBUILDER_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet::vulkan {

/// Builds a function anew, with any number of values in place of each. Ops of
/// the SPIR-V dialect keep their types.
class Rebuilder {
public:
  explicit Rebuilder(mlir::func::FuncOp function)
      : b(function.getLoc(), function.getContext()), function(function) {}
  virtual ~Rebuilder() = default;

  mlir::LogicalResult run();

protected:
  virtual llvm::SmallVector<mlir::Type> convert(mlir::Type type) = 0;
  /// Gives the values for all the results, or nothing to have `op` copied.
  virtual std::optional<Values> rebuild(mlir::Operation *op) = 0;

  llvm::ArrayRef<mlir::Value> get(mlir::Value old) const {
    return replacements.at(old);
  }
  /// Builds an op like `op`, without its flags. It may fold.
  Values buildLike(mlir::Operation *op, mlir::ValueRange operands,
                   mlir::TypeRange types);

  Builder b;
  /// A subclass has reported an op that it cannot rebuild.
  bool hasFailed = false;

private:
  llvm::SmallVector<mlir::Type> convertAll(mlir::TypeRange types);
  void distribute(mlir::ValueRange olds, mlir::ValueRange news);
  mlir::Operation *copy(mlir::Operation *op);
  void rebuildBlock(mlir::Block &old, mlir::Region &region);

  mlir::func::FuncOp function;
  llvm::DenseMap<mlir::Value, Values> replacements;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_REBUILDER_H
