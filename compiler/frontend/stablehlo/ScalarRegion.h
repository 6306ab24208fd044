#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARREGION_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARREGION_H

#include "compiler/frontend/stablehlo/ScalarFunctions.h"

namespace tercet::frontend::stablehlo {

/// The region of a reduction, a scatter or a sort, whose tensors have one
/// element each.
class ScalarRegion {
public:
  /// Region `index` of `op`. It can be used if `op` is still sound afterwards.
  ScalarRegion(Instruction &op, unsigned index,
               llvm::ArrayRef<mlir::Type> arguments,
               llvm::ArrayRef<mlir::Type> results);

  Scalars operator()(mlir::ImplicitLocOpBuilder &ir,
                     llvm::ArrayRef<Scalar> arguments) const;

  /// If it is just that, of its two arguments.
  std::optional<Combiner> getCombiner() const;
  /// Whether it only gives its last argument.
  bool givesLast() const;
  bool dependsOn(unsigned result, unsigned argument) const;

private:
  mlir::Region *region = nullptr;
  /// Constants, and values from outside.
  llvm::SmallVector<std::pair<mlir::Value, Scalar>> known;
  llvm::SmallVector<std::pair<mlir::Operation *, ScalarFunction>> steps;
};

llvm::SmallVector<mlir::Type> getTypes(llvm::ArrayRef<Tensor> tensors,
                                       int times = 1);

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARREGION_H
