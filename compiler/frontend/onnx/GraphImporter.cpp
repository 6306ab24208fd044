#include "compiler/frontend/onnx/GraphImporter.h"

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/DeviceConfigurations.h"
#include "compiler/frontend/onnx/TensorData.h"
#include "compiler/ir/Program.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Replaces references to a function's attributes by what the call gave. One
/// that it left out is left out of the node too.
onnx::NodeProto
bindAttributes(const onnx::NodeProto &node,
               const llvm::StringMap<const onnx::AttributeProto *> &actuals) {
  onnx::NodeProto bound = node;
  bound.clear_attribute();
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    const onnx::AttributeProto *source =
        attribute.ref_attr_name().empty()
            ? &attribute
            : actuals.lookup(attribute.ref_attr_name());
    if (source)
      (*bound.add_attribute() = *source).set_name(attribute.name());
  }
  return bound;
}

/// A lowering may fill an input that was left out, or erase an attribute,
/// before it turns to the operator's definition.
onnx::NodeProto followChanges(const onnx::NodeProto &proto, const Node &node) {
  onnx::NodeProto changed = proto;
  changed.clear_attribute();
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (node.attributes.contains(attribute.name()))
      *changed.add_attribute() = attribute;
  for (int i = 0; i < proto.input_size(); ++i)
    if (node.find(i) && proto.input(i).empty())
      changed.set_input(i, "added");
  return changed;
}

std::vector<onnx::TypeProto> describeInputs(const Node &node) {
  std::vector<onnx::TypeProto> types(node.inputs.size());
  for (auto [type, input] : llvm::zip_equal(types, node.inputs)) {
    if (!input || input->isContainer())
      continue;
    type.mutable_tensor_type()->set_elem_type(getDataType(input->type));
    auto &shape = *type.mutable_tensor_type()->mutable_shape();
    for (const Expr &size : input->shape) {
      auto &dimension = *shape.add_dim();
      if (std::optional<int64_t> constant = size.getInt64())
        dimension.set_dim_value(*constant);
    }
  }
  return types;
}

void settle(Sizes &sizes, Tensor &tensor) {
  for (Expr &size : tensor.shape)
    size = sizes.settle(size);
  if (tensor.elements)
    for (Expr &element : *tensor.elements)
      element = sizes.settle(element);
}

} // namespace

LogicalResult checkShape(Builder &builder, const Tensor &tensor,
                         const Twine &what) {
  if (tensor.isContainer())
    return success();
  if (tensor.getRank() > kMaxRank)
    return builder.error() << what << " has rank " << tensor.getRank()
                           << ", past the limit of " << kMaxRank;
  Expr bytes = std::max<int64_t>(getStorageBits(tensor.type) / 8, 1);
  bool fits = true;
  for (const Expr &size : tensor.shape) {
    if (size.isConstant()) {
      bytes = bytes * size;
      fits = fits && size.getInt64();
    }
  }
  if (!fits || !bytes.getInt64())
    return builder.error() << what << " has a size that overflows 64 bits";
  return success();
}

const Tensor *GraphImporter::Scope::find(StringRef name) const {
  if (auto found = values.find(name); found != values.end())
    return &found->second;
  return parent ? parent->find(name) : nullptr;
}

FailureOr<Tensors>
GraphImporter::lowerMainGraph(llvm::StringMap<Tensor> inputs) {
  Frame frame{.opsets = Opsets(model->opset_import())};
  return lowerGraph(model->graph(), {frame, nullptr, std::move(inputs)});
}

FailureOr<Tensors> GraphImporter::lowerGraph(const onnx::GraphProto &graph,
                                             Scope scope) {
  if (!graph.sparse_initializer().empty())
    return builder.error() << "sparse initializers are not supported";
  for (const onnx::TensorProto &initializer : graph.initializer()) {
    FailureOr<Tensor> tensor = readConstant(initializer, scope);
    if (failed(tensor) || failed(define(initializer.name(), *tensor, scope)))
      return failure();
  }
  if (failed(lowerNodes(graph.node(), scope)))
    return failure();
  Tensors results;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    FailureOr<Tensor> tensor = lookUpOutput(output.name(), scope);
    if (failed(tensor))
      return failure();
    results.push_back(*tensor);
  }
  return results;
}

FailureOr<Tensors> GraphImporter::lowerSubgraph(const onnx::GraphProto &graph,
                                                const Scope &outer,
                                                ArrayRef<Tensor> inputs) {
  auto lower = [&]() -> FailureOr<Tensors> {
    if (graph.input_size() != std::ssize(inputs))
      return builder.error() << "the subgraph has " << graph.input_size()
                             << " inputs; expected " << inputs.size();
    Scope scope{outer.frame, &outer, {}};
    for (auto [info, input] : llvm::zip_equal(graph.input(), inputs))
      if (!info.name().empty() && failed(define(info.name(), input, scope)))
        return failure();
    return lowerGraph(graph, std::move(scope));
  };
  FailureOr<Tensors> results = lower();
  if (failed(builder.blame(Builder::Fault::Graph, results)))
    return failure();
  return results;
}

LogicalResult GraphImporter::lowerNodes(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto> &nodes,
    Scope &scope) {
  const Frame &frame = scope.frame;
  auto restore = llvm::make_scope_exit(
      [this, outer = builder.ir.getLoc()] { builder.ir.setLoc(outer); });
  for (const onnx::NodeProto &node : nodes) {
    if (!frame.isBuiltIn)
      builder.ir.setLoc(NameLoc::get(builder.ir.getStringAttr(
          describeNode(node) + (frame.caller.empty() ? "" : " in ") +
          frame.caller)));
    if (failed(frame.caller.empty()
                   ? lowerNode(node, scope)
                   : lowerNode(bindAttributes(node, frame.attributes), scope)))
      return failure();
    builder.branches.lowered.insert(builder.ir.getLoc());
  }
  return success();
}

LogicalResult GraphImporter::lowerNode(const onnx::NodeProto &proto,
                                       Scope &scope) {
  Node node;
  for (const std::string &name : proto.input()) {
    std::optional<Tensor> &input = node.inputs.emplace_back();
    const Tensor *tensor = scope.find(name);
    if (!tensor && !name.empty())
      return builder.error()
             << "no input, initializer or earlier node gives " << quote(name)
             << "; the name is unknown, or the nodes are in a cycle";
    // A function maps an input that the call left out to a tensor of no type.
    if (tensor && tensor->type)
      settle(builder.sizes, input.emplace(*tensor));
    if (input && input->type.isF32() && scope.frame.isDouble)
      input = convert(builder, *input, builder.ir.getF64Type());
  }
  for (const std::string &name : proto.output())
    node.wantedOutputs.push_back(!name.empty());

  Block &block = *builder.ir.getInsertionBlock();
  Block::iterator end = builder.ir.getInsertionPoint();
  Operation *before = end == block.begin() ? nullptr : &*std::prev(end);
  const onnx::FunctionProto *function =
      scope.frame.isBuiltIn ? nullptr : functions.find(proto);
  if (failed(function ? call(*function, proto, nullptr, node)
                      : lowerOperator(proto, scope, node)) ||
      builder.sizes.hasOverflowed())
    return failure();

  for (auto [index, name] : llvm::enumerate(proto.output())) {
    if (name.empty())
      continue;
    if (index >= node.outputs.size())
      return builder.error() << "the node names output " << index
                             << ", but gives only " << node.outputs.size();
    Tensor &output = node.outputs[index];
    settle(builder.sizes, output);
    if (failed(checkShape(builder, output, "output " + Twine(index))) ||
        failed(define(name, output, scope)))
      return failure();
  }
  SmallVector<Operation *> ops(llvm::make_pointer_range(llvm::make_range(
      before ? std::next(before->getIterator()) : block.begin(), end)));
  return placeNode(builder, *model, configuration, proto, node, ops);
}

LogicalResult GraphImporter::lowerOperator(const onnx::NodeProto &proto,
                                           const Scope &scope, Node &node) {
  Location location = builder.ir.getLoc();
  const onnx::OpSchema *schema = scope.frame.opsets.findSchema(proto);
  int version = scope.frame.opsets.getVersion(proto.domain());
  std::string name = getOperatorName(proto);
  if (!schema)
    return builder.error() << "the operator " << name << " is not supported";

  // The schema must see which inputs the call of a function left out.
  std::optional<onnx::NodeProto> patched;
  for (auto [index, input] : llvm::enumerate(node.inputs))
    if (int i = static_cast<int>(index); !input && !proto.input(i).empty())
      (patched ? *patched : patched.emplace(proto)).set_input(i, "");
  const onnx::NodeProto &checked = patched ? *patched : proto;
  if (failed(verifyNode(location, *schema, checked)) ||
      failed(verifyInputTypes(location, *schema, node.inputs)))
    return failure();

  Lowering lowering = findLowering(name, version);
  node.lowerByDefinition = [&]() -> LogicalResult {
    onnx::NodeProto given = lowering ? followChanges(checked, node) : checked;
    std::optional<onnx::FunctionProto> body =
        expandSchema(*schema, version, given, describeInputs(node));
    if (!body)
      return builder.error()
             << "the operator " << name
             << " is not supported with these inputs and attributes";
    return call(*body, given, schema, node);
  };
  if (!lowering)
    return node.lowerByDefinition();
  for (const onnx::AttributeProto &attribute : proto.attribute()) {
    FailureOr<AttributeValue> value = readAttribute(attribute, scope);
    if (failed(value))
      return failure();
    node.attributes.insert_or_assign(attribute.name(), std::move(*value));
  }
  node.version = version;
  return builder.blame(
      Builder::Fault::Operands,
      (adapt ? adapt(proto, lowering) : lowering)(builder, node));
}

LogicalResult GraphImporter::call(const onnx::FunctionProto &function,
                                  const onnx::NodeProto &proto,
                                  const onnx::OpSchema *schema, Node &node) {
  if (proto.input_size() > function.input_size())
    return builder.error() << "the node has " << proto.input_size()
                           << " inputs; expected at most "
                           << function.input_size();
  Frame frame{.opsets = Opsets(function.opset_import()),
              .caller = describeLocation(builder.ir.getLoc()),
              .isBuiltIn = schema != nullptr,
              .isDouble = schema && node.find(0) && node[0].type.isF64()};
  if (schema)
    for (const auto &[name, declared] : schema->attributes())
      if (declared.default_value.has_type())
        frame.attributes[name] = &declared.default_value;
  for (const auto *list : {&function.attribute_proto(), &proto.attribute()}) {
    for (const onnx::AttributeProto &attribute : *list) {
      if (attribute.has_g())
        return builder.error()
               << "passing a graph to a function is not supported";
      frame.attributes[attribute.name()] = &attribute;
    }
  }

  Scope scope{frame, nullptr, {}};
  for (auto [index, name] : llvm::enumerate(function.input()))
    scope.values[name] = node.find(index) ? node[index] : Tensor();
  if (failed(lowerNodes(function.node(), scope)))
    return failure();
  for (auto [name, isWanted] : llvm::zip(function.output(), node.wantedOutputs))
    if (failed(node.yield(isWanted ? lookUpOutput(name, scope) : Tensor())))
      return failure();
  return success();
}

FailureOr<AttributeValue>
GraphImporter::readAttribute(const onnx::AttributeProto &attribute,
                             const Scope &scope) {
  switch (attribute.type()) {
  case onnx::AttributeProto::INT:
    return AttributeValue(attribute.i());
  case onnx::AttributeProto::FLOAT:
    return AttributeValue(attribute.f());
  case onnx::AttributeProto::STRING:
    return AttributeValue(attribute.s());
  case onnx::AttributeProto::INTS:
    return AttributeValue(
        std::vector(attribute.ints().begin(), attribute.ints().end()));
  case onnx::AttributeProto::FLOATS:
    return AttributeValue(
        std::vector(attribute.floats().begin(), attribute.floats().end()));
  case onnx::AttributeProto::STRINGS:
    return AttributeValue(std::vector<std::string>(attribute.strings().begin(),
                                                   attribute.strings().end()));
  case onnx::AttributeProto::TENSOR: {
    FailureOr<Tensor> tensor = readConstant(attribute.t(), scope);
    if (failed(tensor))
      return failure();
    return AttributeValue(*tensor);
  }
  case onnx::AttributeProto::GRAPH:
    return AttributeValue(
        Subgraph(std::bind_front(&GraphImporter::lowerSubgraph, this,
                                 std::cref(attribute.g()), std::cref(scope))));
  case onnx::AttributeProto::TYPE_PROTO:
    // Only an empty optional has one, and nothing can read that.
    return AttributeValue(std::string());
  default:
    return builder.error() << "the attribute " << quote(attribute.name())
                           << " has the type "
                           << onnx::AttributeProto::AttributeType_Name(
                                  attribute.type())
                           << ", which is not supported";
  }
}

FailureOr<Tensor> GraphImporter::readConstant(const onnx::TensorProto &proto,
                                              const Scope &scope) {
  // The nodes of a function are short-lived copies.
  return readTensor(builder.ir.getLoc(), proto, directory,
                    scope.frame.caller.empty() ? model : nullptr);
}

FailureOr<Tensor> GraphImporter::lookUpOutput(StringRef name,
                                              const Scope &scope) {
  const Tensor *tensor = scope.find(name);
  if (!tensor || !tensor->type)
    return builder.error() << "nothing gives the output " << quote(name);
  return *tensor;
}

LogicalResult GraphImporter::define(StringRef name, Tensor tensor,
                                    Scope &scope) {
  if (name.empty())
    return builder.error() << "an initializer has no name";
  if (!scope.values.try_emplace(name, std::move(tensor)).second)
    return builder.error() << "the name " << quote(name) << " is given twice";
  return success();
}

} // namespace tercet::frontend
