#include "compiler/import/onnx/ModelFile.h"

#include "compiler/import/Limits.h"
#include "compiler/import/onnx/ExternalData.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/Survey.h"
#include "compiler/import/onnx/emit/Names.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"

#include "onnx/inliner/inliner.h"
#include "onnx/version_converter/convert.h"

using namespace mlir;

namespace tercet::onnx_import {
namespace {

LogicalResult parse(StringRef path, Location location,
                    onnx::ModelProto &model) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return emitError(location)
           << "cannot read " << path << ": " << file.getError().message();
  ArrayRef<uint8_t> bytes = llvm::arrayRefFromStringRef((*file)->getBuffer());
  if (bytes.size() > INT_MAX)
    return emitError(location)
           << path << " is past ONNX's limit of 2 GiB; save "
           << "the weights as external data";
  google::protobuf::io::CodedInputStream stream(bytes.data(),
                                                static_cast<int>(bytes.size()));
  // A subgraph is three messages deep. The slack lets the survey name the node
  // at which a model passes the limit.
  stream.SetRecursionLimit(16 * kMaxNesting);
  if (!model.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage())
    return emitError(location)
           << path
           << " is truncated or corrupt, is not an ONNX model, or nests "
           << "subgraphs far past the limit of " << kMaxNesting;
  if (!model.has_graph() || model.opset_import().empty())
    return emitError(location)
           << path << " is truncated or is not an ONNX model: it has no "
           << (model.has_graph() ? "opset" : "graph");
  return checkExternalData(location, model, path);
}

/// The converter copies the model several times, so it sees large initializers
/// only as inputs.
std::vector<onnx::TensorProto> detachWeights(onnx::GraphProto &graph) {
  constexpr size_t kLargeBytes = 1024;
  llvm::StringSet<> inputs;
  for (const onnx::ValueInfoProto &input : graph.input())
    inputs.insert(input.name());
  std::vector<onnx::TensorProto> weights;
  google::protobuf::RepeatedPtrField<onnx::TensorProto> all;
  all.Swap(graph.mutable_initializer());
  for (onnx::TensorProto &tensor : all) {
    if (tensor.ByteSizeLong() < kLargeBytes && tensor.external_data().empty()) {
      *graph.add_initializer() = std::move(tensor);
      continue;
    }
    if (!inputs.contains(tensor.name())) {
      onnx::ValueInfoProto &input = *graph.add_input();
      input.set_name(tensor.name());
      auto &type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(tensor.data_type());
      for (int64_t size : tensor.dims())
        type.mutable_shape()->add_dim()->set_dim_value(size);
    }
    weights.push_back(std::move(tensor));
  }
  return weights;
}

/// The converter crashes on an output that nothing gives. `names` are those of
/// the graphs around this one.
LogicalResult checkOutputs(Location location, const onnx::GraphProto &graph,
                           llvm::StringSet<> names) {
  for (const onnx::ValueInfoProto &input : graph.input())
    names.insert(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    names.insert(initializer.name());
  for (const onnx::NodeProto &node : graph.node()) {
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_g() &&
          failed(checkOutputs(location, attribute.g(), names)))
        return failure();
    names.insert_range(node.output());
  }
  for (const onnx::ValueInfoProto &output : graph.output())
    if (output.name().empty() || !names.contains(output.name()))
      return emitError(location)
             << "nothing gives the output " << quote(output.name());
  return success();
}

LogicalResult upgrade(Location location, onnx::ModelProto &model) {
  int version = Opsets(model.opset_import()).getVersion("");
  if (version == 0 || version >= kOldestOpset)
    return success();
  if (failed(checkOutputs(location, model.graph(), {})))
    return failure();
  std::vector<onnx::TensorProto> weights =
      detachWeights(*model.mutable_graph());
  try {
    // The converter does not look into functions.
    if (!model.functions().empty())
      onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
    model = onnx::version_conversion::ConvertVersion(model, kOldestOpset);
  } catch (const std::exception &exception) {
    return emitError(location)
           << "cannot upgrade the model from opset " << version << " to "
           << kOldestOpset << ": " << describeException(exception);
  }
  for (onnx::TensorProto &weight : weights)
    *model.mutable_graph()->add_initializer() = std::move(weight);
  return success();
}

} // namespace

std::shared_ptr<const onnx::ModelProto> readModel(StringRef path,
                                                  MLIRContext &context) {
  auto model = std::make_shared<onnx::ModelProto>();
  Location location = UnknownLoc::get(&context);
  if (failed(parse(path, location, *model)) ||
      failed(survey(*model, context)) || failed(upgrade(location, *model)))
    return nullptr;
  return model;
}

} // namespace tercet::onnx_import
