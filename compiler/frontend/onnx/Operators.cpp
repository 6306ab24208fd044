#include "compiler/frontend/onnx/Operators.h"

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/VendorSchemas.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tercet::frontend {

static std::string normalizeDomain(StringRef domain) {
  return domain == "ai.onnx" ? "" : domain.str();
}

Opsets::Opsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &ids) {
  for (const onnx::OperatorSetIdProto &id : ids)
    versions[normalizeDomain(id.domain())] =
        static_cast<int>(std::clamp<int64_t>(id.version(), 0, INT_MAX));
}

int Opsets::getVersion(StringRef domain) const {
  return versions.lookup(normalizeDomain(domain));
}

const onnx::OpSchema *Opsets::findSchema(const onnx::NodeProto &node) const {
  if (const onnx::OpSchema *schema = findVendorSchema(node))
    return schema;
  int version = getVersion(node.domain());
  // ONNX Runtime's optimiser writes this into models of any opset.
  if (node.op_type() == "LayerNormalization" && version > 0)
    version = std::max(version, 17);
  // libonnx refuses to verify the first version, whose signature is the same.
  if (node.op_type() == "GroupNormalization" && version >= 18)
    version = std::max(version, 21);
  return onnx::OpSchemaRegistry::Schema(node.op_type(), version,
                                        normalizeDomain(node.domain()));
}

Functions::Functions(const onnx::ModelProto &model) {
  for (const onnx::FunctionProto &function : model.functions())
    functions[{normalizeDomain(function.domain()), function.name(),
               function.overload()}] = &function;
}

const onnx::FunctionProto *Functions::find(const onnx::NodeProto &node) const {
  auto found = functions.find(
      {normalizeDomain(node.domain()), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

std::string getOperatorName(const onnx::NodeProto &node) {
  std::string domain = normalizeDomain(node.domain());
  return escape(domain.empty() ? node.op_type()
                               : domain + "." + node.op_type());
}

std::string describeNode(const onnx::NodeProto &node) {
  std::string name = "node " + quote(node.name());
  if (node.name().empty() && node.output_size() > 0)
    name = "the node that gives " + quote(node.output(0));
  return name + " (" + getOperatorName(node) + ")";
}

/// The first line of what libonnx threw, without its source position.
static std::string describeException(const std::exception &exception) {
  StringRef text = StringRef(exception.what()).split('\n').first;
  if (StringRef reason = text.split("` failed: ").second; !reason.empty())
    text = reason;
  return escape(text);
}

LogicalResult verifyNode(Location location, const onnx::OpSchema &schema,
                         const onnx::NodeProto &node) {
  try {
    schema.Verify(node);
  } catch (const std::exception &exception) {
    return emitError(location, describeException(exception));
  }
  // Verify lets a variadic input be absent.
  if (!schema.inputs().empty() &&
      schema.inputs().back().GetOption() == onnx::OpSchema::Variadic)
    for (int i = static_cast<int>(schema.inputs().size()) - 1;
         i < node.input_size(); ++i)
      if (node.input(i).empty())
        return emitError(location) << "input " << i << " has no name";
  return success();
}

LogicalResult verifyInputTypes(Location location, const onnx::OpSchema &schema,
                               ArrayRef<std::optional<Tensor>> inputs) {
  llvm::StringMap<Type> variables;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (!input)
      continue;
    Type type = input->type;
    const onnx::OpSchema::FormalParameter &parameter =
        schema.inputs()[std::min(index, schema.inputs().size() - 1)];
    // An optional that is not empty is its element.
    SmallVector<StringRef> allowed;
    bool takesContainer = false;
    for (const std::string *candidate : parameter.GetTypes()) {
      StringRef name = *candidate;
      bool isOptional = name.consume_front("optional(");
      takesContainer |= input->members ? name.starts_with("seq(") : isOptional;
      if (name.consume_front("tensor("))
        allowed.push_back(name.rtrim(')'));
    }
    if (input->isContainer() && takesContainer)
      continue;
    if (allowed.empty())
      return emitError(location) << "input " << index << " must be a sequence";
    llvm::sort(allowed);
    allowed.erase(llvm::unique(allowed), allowed.end());
    if (parameter.GetIsHomogeneous() &&
        llvm::is_contained(allowed, getTypeName(type)))
      allowed = {getTypeName(
          variables.try_emplace(parameter.GetTypeStr(), type).first->second)};
    if (!llvm::is_contained(allowed, getTypeName(type)))
      return emitError(location)
             << "input " << index << " has the element type "
             << getTypeName(type) << "; expected "
             << (allowed.size() == 1 ? "" : "one of ")
             << llvm::join(allowed, ", ");
  }
  return success();
}

std::optional<onnx::FunctionProto>
expandSchema(const onnx::OpSchema &schema, int version,
             const onnx::NodeProto &node,
             const std::vector<onnx::TypeProto> &inputTypes) {
  // A body may be written in a newer opset than its operator.
  if (schema.HasFunction())
    return *schema.GetFunction(
        std::max(version, schema.function_opset_versions().front()));
  if (!schema.HasContextDependentFunction())
    return std::nullopt;
  try {
    onnx::FunctionProto function;
    if (schema.BuildContextDependentFunction(
            onnx::FunctionBodyBuildContextImpl(node, inputTypes), function,
            std::max(
                version,
                schema.context_dependent_function_opset_versions().front())))
      return function;
  } catch (const std::exception &) {
    // A builder may throw, or return false, to say the same thing.
    return std::nullopt;
  }
  return std::nullopt;
}

} // namespace tercet::frontend
