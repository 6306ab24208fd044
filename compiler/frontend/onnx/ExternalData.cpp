#include "compiler/frontend/onnx/ExternalData.h"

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

/// Both are canonical. The folder is empty if it could not be resolved.
bool liesUnder(const fs::path &file, const fs::path &folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end())
                 .first == folder.end();
}

} // namespace

LogicalResult checkExternalData(Location location,
                                const onnx::ModelProto &model,
                                StringRef modelPath) {
  Locations locations;
  collect(model, locations);

  std::error_code code;
  fs::path given = fs::path(modelPath.str()).parent_path();
  fs::path folder = fs::canonical(given.empty() ? "." : given, code);
  fs::path resolvedFolder = fs::canonical(modelPath.str(), code).parent_path();
  for (const auto &[name, tensor] : locations) {
    auto refuse = [&] {
      return emitError(location)
             << (tensor.empty() ? "a tensor" : "tensor " + quote(tensor))
             << " has its data at " << quote(name);
    };
    fs::path relative = name;
    if (name.empty() || StringRef(name).contains('\0') ||
        relative.is_absolute() || llvm::is_contained(relative, ".."))
      return refuse() << "; expected a relative path without \"..\"";
    // A file that is missing is an error only when its data is needed.
    fs::path file = fs::canonical(given / relative, code);
    if (!code && !liesUnder(file, folder) && !liesUnder(file, resolvedFolder))
      return refuse() << ", a link to " << quote(file.string())
                      << " outside the model's folder; if that file belongs to "
                         "the model, copy it there";
    if (absl::Status status =
            os::noteRead(given / relative, "the model's external data");
        !status.ok())
      return emitError(location, StringRef(status.message()));
  }
  return success();
}

} // namespace tercet::frontend
