// Walks graphs and functions, handing each node to its lowering.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_GRAPHIMPORTER_H
#define TERCET_COMPILER_FRONTEND_ONNX_GRAPHIMPORTER_H

#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

namespace tercet::frontend {

class GraphImporter {
public:
  /// The model must have passed the survey, which bounds the recursion here.
  GraphImporter(Builder &builder, std::shared_ptr<const onnx::ModelProto> model,
                llvm::StringRef directory, std::string configuration)
      : builder(builder), model(std::move(model)), functions(*this->model),
        directory(directory), configuration(std::move(configuration)) {}

  /// If it is set, it gives each node's lowering, from the usual one.
  std::function<Lowering(const onnx::NodeProto &, Lowering)> adapt;

  /// Lowers the main graph at the builder's insertion point.
  mlir::FailureOr<Tensors> lowerMainGraph(llvm::StringMap<Tensor> inputs);

private:
  /// The main graph, or one call of a function.
  struct Frame {
    Opsets opsets;
    /// What the function's attribute references stand for.
    llvm::StringMap<const onnx::AttributeProto *> attributes;
    /// The calling node's description; empty for the main graph.
    std::string caller;
    /// Whether the body is ONNX's own, so that its nodes mean nothing to users.
    bool isBuiltIn = false;
    /// Whether such a body runs on f64. What it spells as f32 is then widened.
    bool isDouble = false;
  };

  /// The values of one graph. A subgraph also sees those around it.
  struct Scope {
    const Tensor *find(llvm::StringRef name) const;

    const Frame &frame;
    const Scope *parent;
    llvm::StringMap<Tensor> values;
  };

  mlir::FailureOr<Tensors> lowerGraph(const onnx::GraphProto &graph,
                                      Scope scope);
  mlir::FailureOr<Tensors> lowerSubgraph(const onnx::GraphProto &graph,
                                         const Scope &outer,
                                         llvm::ArrayRef<Tensor> inputs);
  mlir::LogicalResult
  lowerNodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto> &nodes,
             Scope &scope);
  mlir::LogicalResult lowerNode(const onnx::NodeProto &proto, Scope &scope);
  mlir::LogicalResult lowerOperator(const onnx::NodeProto &proto,
                                    const Scope &scope, Node &node);
  mlir::LogicalResult call(const onnx::FunctionProto &function,
                           const onnx::NodeProto &proto,
                           const onnx::OpSchema *schema, Node &node);
  mlir::FailureOr<AttributeValue>
  readAttribute(const onnx::AttributeProto &attribute, const Scope &scope);
  mlir::FailureOr<Tensor> readConstant(const onnx::TensorProto &proto,
                                       const Scope &scope);
  mlir::FailureOr<Tensor> lookUpOutput(llvm::StringRef name,
                                       const Scope &scope);
  mlir::LogicalResult define(llvm::StringRef name, Tensor tensor, Scope &scope);

  Builder &builder;
  std::shared_ptr<const onnx::ModelProto> model;
  Functions functions;
  llvm::StringRef directory;
  /// The name of the device configuration that nodes follow.
  std::string configuration;
};

/// Refuses a shape past the limit on rank, or whose static sizes overflow.
mlir::LogicalResult checkShape(Builder &builder, const Tensor &tensor,
                               const llvm::Twine &what);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_GRAPHIMPORTER_H
