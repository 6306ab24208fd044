// Builds linalg.generic ops from formulas.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_LOOPS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_LOOPS_H

#include "compiler/frontend/builder/Builder.h"

#include "mlir/IR/AffineExpr.h"

namespace tercet::frontend {

using Indices = llvm::SmallVector<mlir::AffineExpr>;
using Loops = llvm::SmallVector<unsigned>;
using Scalars = llvm::SmallVector<Scalar>;

/// An input, and the element of it that each iteration reads.
struct Access {
  Tensor tensor;
  Indices indices;
};

/// Reads `tensor` with the given loop for each dimension, or by default with
/// the first loops in order.
Access access(const Tensor &tensor, llvm::ArrayRef<unsigned> loops);
Access access(const Tensor &tensor);

/// The loops from `begin` up to `end`.
Loops loopRange(unsigned begin, unsigned end);

/// One iteration of a loop nest.
class Body {
public:
  Body(Builder &outer, mlir::ImplicitLocOpBuilder &ir, Scalars inputs)
      : ir(ir), outer(outer), inputs(std::move(inputs)) {}

  const Scalar &operator[](unsigned input) const { return inputs[input]; }
  llvm::ArrayRef<Scalar> getInputs() const { return inputs; }

  /// These have index type. A size is computed outside the loops.
  Scalar index(unsigned loop);
  Scalars indices(llvm::ArrayRef<unsigned> loops);
  Scalar size(const Expr &expr);
  /// Wraps a negative index once, and fails the call if it is out of range.
  Scalar checkIndex(const Scalar &index, const Expr &bound, bool wraps = true);

  /// Makes a scalar from outside the loops usable inside them.
  Scalar capture(const Scalar &scalar);
  Scalar read(const Tensor &tensor, llvm::ArrayRef<Scalar> position);

  mlir::ImplicitLocOpBuilder &ir;

private:
  Builder &outer;
  Scalars inputs;
};

using Formula = llvm::function_ref<Scalar(Body &)>;
using Formulas = llvm::function_ref<Scalars(Body &)>;

/// The formula that gives the first input.
inline Scalar firstInput(Body &body) { return body[0]; }

/// Evaluates `formula`, converted to `type`, at each position of `shape`.
Tensor generate(Builder &builder, llvm::ArrayRef<Expr> shape, mlir::Type type,
                llvm::ArrayRef<Access> inputs, Formula formula);

enum class Combiner : uint8_t { Sum, Product, Min, Max };

Scalar combine(Combiner combiner, const Scalar &lhs, const Scalar &rhs);
Scalar getIdentity(Builder &builder, Combiner combiner, mlir::Type type);

/// Combines `formula`, converted to `type`, over all loops but those in `kept`,
/// which are the result's dimensions. `extents` has the size of every loop.
Tensor reduce(Builder &builder, llvm::ArrayRef<Expr> extents,
              llvm::ArrayRef<unsigned> kept, Combiner combiner, mlir::Type type,
              llvm::ArrayRef<Access> inputs, Formula formula);

/// Likewise for `count` formulas, in one pass over the inputs.
Tensors reduceTogether(Builder &builder, llvm::ArrayRef<Expr> extents,
                       llvm::ArrayRef<unsigned> kept, Combiner combiner,
                       mlir::Type type, llvm::ArrayRef<Access> inputs,
                       unsigned count, Formulas formulas);

/// The general form. The totals begin as `starts`, and are the last inputs of
/// `step`, which gives the next ones.
Tensors accumulate(Builder &builder, llvm::ArrayRef<Expr> extents,
                   llvm::ArrayRef<unsigned> kept, llvm::ArrayRef<Scalar> starts,
                   llvm::ArrayRef<Access> inputs, Formulas step);

/// Converts each element as ONNX's Cast does.
Tensor convert(Builder &builder, const Tensor &tensor, mlir::Type type);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_LOOPS_H
