#include "compiler/frontend/onnx/ModelFile.h"

#include "compiler/frontend/Limits.h"
#include "compiler/frontend/onnx/ExternalData.h"
#include "compiler/frontend/onnx/NodeOrder.h"
#include "compiler/frontend/onnx/Survey.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace tercet::frontend {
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

void exposeValues(onnx::GraphProto &graph) {
  llvm::StringSet<> hidden;
  for (const onnx::NodeProto &node : graph.node())
    hidden.insert_range(node.input());
  for (const onnx::ValueInfoProto &output : graph.output())
    hidden.erase(output.name());
  for (const onnx::NodeProto &node : graph.node())
    for (const std::string &name : node.output())
      if (!name.empty() && node.op_type() != "Constant" && hidden.erase(name))
        graph.add_output()->set_name(name);
}

} // namespace

std::shared_ptr<const onnx::ModelProto>
readModel(StringRef path, MLIRContext &context, bool exposesValues) {
  auto model = std::make_shared<onnx::ModelProto>();
  Location location = UnknownLoc::get(&context);
  if (failed(parse(path, location, *model)) || failed(survey(*model, context)))
    return nullptr;
  sortNodes(*model);
  if (exposesValues)
    exposeValues(*model->mutable_graph());
  return model;
}

} // namespace tercet::frontend
