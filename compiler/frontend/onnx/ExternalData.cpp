#include "compiler/frontend/onnx/ExternalData.h"

#include "compiler/frontend/ModelFolder.h"
#include "compiler/frontend/builder/Names.h"
#include "runtime/os/FileLedger.h"

#include "mlir/IR/Diagnostics.h"

#include <filesystem>
#include <map>

using namespace mlir;

namespace tercet::frontend {
namespace fs = std::filesystem;
namespace {

/// The name of some tensor that has its data at each location.
using Locations = std::map<std::string, std::string>;

/// By reflection, so that no place where ONNX allows a tensor is missed.
void collect(const google::protobuf::Message &message, Locations &locations) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    const auto &tensor = static_cast<const onnx::TensorProto &>(message);
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
      return;
    std::string location;
    for (const onnx::StringStringEntryProto &entry : tensor.external_data())
      if (entry.key() == "location")
        location = entry.value();
    locations.emplace(location, tensor.name());
    return;
  }
  const google::protobuf::Reflection &reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor *field : fields) {
    if (!field->message_type())
      continue;
    if (!field->is_repeated()) {
      collect(reflection.GetMessage(message, field), locations);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i)
      collect(reflection.GetRepeatedMessage(message, field, i), locations);
  }
}

} // namespace

LogicalResult checkExternalData(Location location,
                                const onnx::ModelProto &model,
                                StringRef modelPath) {
  Locations locations;
  collect(model, locations);

  fs::path folder = fs::path(modelPath.str()).parent_path();
  for (const auto &[name, tensor] : locations) {
    if (std::optional<std::string> why = explainIfOutside(modelPath, name))
      return emitError(location)
             << (tensor.empty() ? "a tensor" : "tensor " + quote(tensor))
             << " has its data at " << quote(name) << *why;
    if (absl::Status status =
            os::noteRead(folder / name, "the model's external data");
        !status.ok())
      return emitError(location, StringRef(status.message()));
  }
  return success();
}

} // namespace tercet::frontend
