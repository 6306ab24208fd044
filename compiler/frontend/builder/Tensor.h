// What the importer knows about one value of a model.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_TENSOR_H
#define TERCET_COMPILER_FRONTEND_BUILDER_TENSOR_H

#include "compiler/frontend/symbolic/Expr.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace tercet::frontend {

using symbolic::Expr;
using Exprs = llvm::SmallVector<Expr, 2>;

/// The most elements that are tracked one by one: enough for the pads of a
/// tensor of the highest rank.
inline constexpr int64_t kMaxHostElements = 64;

/// At least one of `elements`, `constant` and `value` gives the contents. The
/// first two reach the IR only where a kernel or a result needs them.
struct Tensor {
  /// Unsigned where ONNX's type is. The IR itself is signless.
  mlir::Type type;
  Exprs shape;
  /// In row-major order, for small tensors that are known on the host.
  std::optional<Exprs> elements;
  mlir::ElementsAttr constant;
  mlir::Value value;
  /// The tensor that this is a reshape of, so that reshapes never stack.
  std::shared_ptr<const Tensor> origin;
  /// Of a sequence.
  std::shared_ptr<const std::vector<Tensor>> members;

  static Tensor ofConstant(mlir::ElementsAttr constant, mlir::Type type);
  static Tensor ofElements(mlir::Type type, Exprs shape, Exprs elements);

  /// One of ONNX's sequences, whose length is known.
  static Tensor ofSequence(mlir::MLIRContext *context,
                           std::vector<Tensor> members);
  /// An optional that is empty. One that is not is its element.
  static Tensor ofNothing(mlir::MLIRContext *context);

  /// Whether it is one of those two, and so has no elements of its own.
  bool isContainer() const {
    return llvm::isa_and_present<mlir::NoneType>(type);
  }
  unsigned getRank() const { return shape.size(); }
  /// The value of a constant whose elements are all the same.
  mlir::TypedAttr getSplat() const;
};

using Tensors = llvm::SmallVector<Tensor, 2>;

mlir::Type getSignless(mlir::Type type);

/// Whether a tensor of this type and shape may be tracked on the host.
bool fitsOnHost(mlir::Type type, llvm::ArrayRef<Expr> shape);

/// The row-major positions of a static shape, in order.
llvm::SmallVector<llvm::SmallVector<int64_t>>
enumeratePositions(llvm::ArrayRef<Expr> shape);

/// The element of a host tensor at `position`, with NumPy's broadcasting.
Expr getElement(const Tensor &tensor, llvm::ArrayRef<int64_t> position);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_TENSOR_H
