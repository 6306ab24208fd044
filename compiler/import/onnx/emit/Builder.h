// Moves tensors between the importer's view of them and the IR.

#ifndef TERCET_COMPILER_IMPORT_ONNX_EMIT_BUILDER_H
#define TERCET_COMPILER_IMPORT_ONNX_EMIT_BUILDER_H

#include "compiler/import/onnx/emit/Scalar.h"
#include "compiler/import/onnx/emit/Sizes.h"
#include "compiler/import/onnx/emit/Tensor.h"

namespace tercet::onnx_import {

/// Its location is that of the node being lowered.
class Builder {
public:
  explicit Builder(mlir::MLIRContext &context)
      : ir(mlir::UnknownLoc::get(&context), &context), sizes(ir) {}

  mlir::InFlightDiagnostic error() { return ir.emitError(); }

  /// Static in every size that is known to be constant.
  mlir::RankedTensorType getType(llvm::ArrayRef<Expr> shape, mlir::Type type);
  /// Gives the tensor as a value of exactly `getType`.
  mlir::Value materialize(const Tensor &tensor);
  mlir::Value castTo(mlir::Value value, mlir::Type type);
  Scalar materializeScalar(const Expr &expr, mlir::Type type);
  /// The inverse: a constant if `scalar` is one, or else a new symbol.
  Expr toSize(const Scalar &scalar);

  Tensor createEmpty(llvm::ArrayRef<Expr> shape, mlir::Type type);
  Tensor createFilled(llvm::ArrayRef<Expr> shape, const Scalar &value);
  bool isEmpty(llvm::ArrayRef<Expr> shape) const;

  /// The elements of a small integer tensor, read from its data at run time if
  /// they are not known. `what` names the tensor in an error.
  mlir::FailureOr<Exprs> readIntegers(const Tensor &tensor,
                                      llvm::StringRef what);
  /// Likewise, for one with an entry for each dimension of some tensor.
  mlir::FailureOr<Exprs> readShape(const Tensor &tensor, llvm::StringRef what);
  /// Likewise, where no entry may be negative.
  mlir::FailureOr<Exprs> readSizes(const Tensor &tensor, llvm::StringRef what);
  /// Likewise, for a tensor that must have one element.
  mlir::FailureOr<Expr> readInteger(const Tensor &tensor, llvm::StringRef what);
  mlir::FailureOr<Scalar> readScalar(const Tensor &tensor,
                                     llvm::StringRef what);
  /// The one value of all the elements, if that is known without reading data.
  std::optional<Scalar> getUniformValue(const Tensor &tensor);

  mlir::ImplicitLocOpBuilder ir;
  Sizes sizes;
  /// How often the body of a loop has been built again.
  int64_t retries = 0;
};

} // namespace tercet::onnx_import

#endif // TERCET_COMPILER_IMPORT_ONNX_EMIT_BUILDER_H
