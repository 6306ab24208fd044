#include "compiler/frontend/onnx/Survey.h"

#include "compiler/frontend/Limits.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

bool isSupported(const onnx::NodeProto &node, const Opsets &opsets) {
  const onnx::OpSchema *schema = opsets.findSchema(node);
  if (!schema)
    return false;
  if (findLowering(getOperatorName(node), opsets.getVersion(node.domain())))
    return true;

  // The operators in a body hardly depend on the types, which are unknown yet.
  onnx::TypeProto anyType;
  anyType.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  std::optional<onnx::FunctionProto> body =
      expandSchema(*schema, opsets.getVersion(node.domain()), node,
                   std::vector(node.input_size(), anyType));
  if (!body)
    return schema->HasContextDependentFunction();
  Opsets inner(body->opset_import());
  return llvm::all_of(body->node(), [&](const onnx::NodeProto &nested) {
    return isSupported(nested, inner);
  });
}

class Survey {
public:
  Survey(const onnx::ModelProto &model, MLIRContext &context)
      : context(context), functions(model) {}

  LogicalResult visit(const Nodes &nodes, const Opsets &opsets, int depth) {
    for (const onnx::NodeProto &node : nodes)
      if (failed(visit(node, opsets, depth)))
        return failure();
    return success();
  }

  LogicalResult reportUnsupported() const {
    if (unsupported.empty())
      return success();
    // A model may use one operator thousands of times.
    constexpr size_t kMaxListed = 5;
    InFlightDiagnostic error = emitError(UnknownLoc::get(&context));
    error << "the model uses operators that are not supported:";
    for (const auto &[name, nodes] : unsupported) {
      error << "\n  " << name << ": ";
      llvm::interleaveComma(nodes.getArrayRef().take_front(kMaxListed), error,
                            [&](const onnx::NodeProto *node) {
                              error << StringRef(describeNode(*node))
                                           .drop_back(name.size() + 3)
                                           .str();
                            });
      if (nodes.size() > kMaxListed)
        error << " and " << nodes.size() - kMaxListed << " more";
    }
    return error;
  }

private:
  Location locate(const onnx::NodeProto &node) const {
    return NameLoc::get(StringAttr::get(&context, describeNode(node)));
  }

  LogicalResult visit(const onnx::NodeProto &node, const Opsets &opsets,
                      int depth) {
    if (depth > kMaxNesting)
      return emitError(locate(node))
             << "subgraphs and functions nest past the limit of "
             << kMaxNesting;
    if (++visited > kMaxInlinedOps)
      return emitError(locate(node))
             << "inlining takes the model past the limit of " << kMaxInlinedOps
             << " nodes";
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (failed(visit(attribute.g().node(), opsets, depth + 1)))
        return failure();

    if (const onnx::FunctionProto *function = functions.find(node)) {
      if (!active.insert(function))
        return emitError(locate(node), "the function is recursive");
      LogicalResult result =
          visit(function->node(), Opsets(function->opset_import()), depth + 1);
      active.pop_back();
      return result;
    }
    // In a function, a node is complete only once a call binds its attributes.
    const onnx::OpSchema *schema = opsets.findSchema(node);
    if (schema && active.empty() &&
        failed(verifyNode(locate(node), *schema, node)))
      return failure();
    if (!isSupported(node, opsets))
      unsupported[getOperatorName(node)].insert(&node);
    return success();
  }

  MLIRContext &context;
  Functions functions;
  llvm::SetVector<const onnx::FunctionProto *> active;
  std::map<std::string, llvm::SetVector<const onnx::NodeProto *>> unsupported;
  int64_t visited = 0;
};

} // namespace

LogicalResult survey(const onnx::ModelProto &model, MLIRContext &context) {
  Opsets opsets(model.opset_import());
  int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance()
                   .Map()
                   .at(onnx::ONNX_DOMAIN)
                   .second;
  if (int version = opsets.getVersion(""); version > newest)
    return emitError(UnknownLoc::get(&context))
           << "the model uses opset " << version
           << ", and the newest that is supported is " << newest
           << "; export it for an older one";
  Survey survey(model, context);
  if (failed(survey.visit(model.graph().node(), opsets, 0)))
    return failure();
  return survey.reportUnsupported();
}

} // namespace tercet::frontend
