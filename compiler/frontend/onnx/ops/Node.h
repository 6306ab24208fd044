// One ONNX node, as a lowering sees it.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_NODE_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_NODE_H

#include "compiler/frontend/builder/Builder.h"

#include "llvm/ADT/StringMap.h"

#include <functional>
#include <variant>

namespace tercet::frontend {

/// Lowers a graph for the given inputs at the builder's insertion point.
using Subgraph =
    std::function<mlir::FailureOr<Tensors>(llvm::ArrayRef<Tensor>)>;

using AttributeValue = std::variant<int64_t, float, std::string,
                                    std::vector<int64_t>, std::vector<float>,
                                    std::vector<std::string>, Tensor, Subgraph>;

/// The node has been checked against its schema: required inputs and attributes
/// are present, and all have allowed types. Ranks, sizes and the values of
/// attributes are for the lowering to check.
struct Node {
  const Tensor &operator[](unsigned index) const { return *find(index); }
  /// Null for an optional input that is absent.
  const Tensor *find(unsigned index) const {
    return index < inputs.size() && inputs[index] ? &*inputs[index] : nullptr;
  }
  Tensors getPresentInputs() const;

  template <typename T>
  const T *findAttribute(llvm::StringRef name) const {
    auto found = attributes.find(name);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  int64_t getInt(llvm::StringRef name, int64_t fallback) const;
  float getFloat(llvm::StringRef name, float fallback) const;
  llvm::StringRef getString(llvm::StringRef name,
                            llvm::StringRef fallback) const;
  std::vector<int64_t> getInts(llvm::StringRef name,
                               std::vector<int64_t> fallback = {}) const;

  bool wantsOutput(unsigned index) const {
    return index < wantedOutputs.size() && wantedOutputs[index];
  }
  /// Appends the next output, or passes a failure on.
  mlir::LogicalResult yield(const mlir::FailureOr<Tensor> &output);

  llvm::SmallVector<std::optional<Tensor>, 3> inputs;
  llvm::StringMap<AttributeValue> attributes;
  llvm::SmallVector<bool> wantedOutputs;
  Tensors outputs;
  /// The opset that the node is written in.
  int version = INT_MAX;
  /// Yields what ONNX's function body for the operator gives for `inputs`.
  std::function<mlir::LogicalResult()> lowerByDefinition;
};

/// A string attribute that must be one of `choices`, by default the first.
mlir::FailureOr<llvm::StringRef>
getChoice(Builder &builder, const Node &node, llvm::StringRef name,
          llvm::ArrayRef<llvm::StringRef> choices);

/// Refuses an integer attribute that has another value than this one.
mlir::LogicalResult requireAttribute(Builder &builder, const Node &node,
                                     llvm::StringRef name, int64_t supported);

mlir::LogicalResult checkRank(Builder &builder, const Tensor &tensor,
                              llvm::StringRef what, unsigned least,
                              unsigned most);

mlir::LogicalResult requireShape(Builder &builder, const Tensor &tensor,
                                 llvm::ArrayRef<Expr> shape,
                                 llvm::StringRef what);

/// Checks that `axis` is in [-rank, rank), and counts it from the front.
mlir::FailureOr<unsigned> resolveAxis(Builder &builder, int64_t axis,
                                      unsigned rank);

/// The axis of GatherElements or ScatterElements. Requires that the indices fit
/// in the data along the others.
mlir::FailureOr<unsigned> resolveElementAxis(Builder &builder,
                                             const Node &node);

/// Distinct axes, counted from the front, that may be run-time data.
class Axes {
public:
  static mlir::FailureOr<Axes>
  resolve(Builder &builder, llvm::ArrayRef<Expr> axes, unsigned rank);
  /// Reads the axes from `tensor`, or if it is null takes the first `count`.
  static mlir::FailureOr<Axes> read(Builder &builder, const Tensor *tensor,
                                    unsigned rank, unsigned count);

  size_t size() const { return axes.size(); }
  Expr contains(unsigned axis) const;
  /// The entry of `values` that goes with `axis`, or else `fallback`.
  Expr lookUp(unsigned axis, llvm::ArrayRef<Expr> values, Expr fallback) const;
  /// `shape` without these axes.
  Exprs removeFrom(llvm::ArrayRef<Expr> shape) const;
  /// The shape that has 1 at these axes, and `shape` at the others.
  Exprs insertInto(llvm::ArrayRef<Expr> shape) const;

private:
  /// How many of the axes before each of `rank` are not among these.
  Exprs countOthersBefore(unsigned rank) const;
  Expr toSize(const Expr &choice) const;

  Sizes *sizes = nullptr;
  Exprs axes;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_NODE_H
