// Moves tensors between the importer's view of them and the IR.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_BUILDER_H
#define TERCET_COMPILER_FRONTEND_BUILDER_BUILDER_H

#include "compiler/frontend/builder/Branches.h"
#include "compiler/frontend/builder/Scalar.h"
#include "compiler/frontend/builder/Sizes.h"
#include "compiler/frontend/builder/Tensor.h"

namespace tercet::frontend {

/// Its location is that of the node being lowered.
class Builder {
public:
  /// Why a graph could not be lowered.
  enum class Fault : uint8_t {
    None,
    /// A node cannot run with the operands that it has there.
    Operands,
    /// The graph is not valid ONNX, or is past a limit.
    Graph,
  };

  Builder(mlir::MLIRContext &context, Branches &branches)
      : ir(mlir::UnknownLoc::get(&context), &context), sizes(ir),
        branches(branches) {}

  /// Records the cause of a failure, unless an inner graph has done so.
  mlir::LogicalResult blame(Fault cause, mlir::LogicalResult result) {
    if (failed(result) && fault == Fault::None)
      fault = cause;
    return result;
  }
  /// Counts a subgraph that is lowered again. Nested ones multiply each other's
  /// attempts, so this fails past a limit, saying that `what` nest too deeply.
  mlir::LogicalResult countRetry(llvm::StringRef what);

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
  Branches &branches;
  Fault fault = Fault::None;
  /// Those of the loops around the insertion point, from the outermost.
  Exprs iterations;
  /// How many ops have drawn random numbers with no seed of their own.
  int64_t unseededDraws = 0;

private:
  int64_t retries = 0;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_BUILDER_H
