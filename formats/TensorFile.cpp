#include "formats/TensorFile.h"

#include "formats/Npy.h"
#include "formats/OnnxTensor.h"
#include "formats/Safetensors.h"
#include "formats/TypeNames.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"

namespace tercet::formats {

static absl::Status parse(HostTensor &host, std::string_view path,
                          std::string_view name) {
  if (absl::EndsWithIgnoreCase(path, ".npy"))
    return parseNpy(host);
  if (absl::EndsWithIgnoreCase(path, ".safetensors"))
    return parseSafetensors(host, name);
  if (absl::EndsWithIgnoreCase(path, ".pb"))
    return parseOnnxTensor(host);
  return absl::InvalidArgumentError(
      "a tensor file's name ends in .npy, .safetensors or .pb");
}

absl::StatusOr<HostTensor> readTensorFile(const std::string &path,
                                          std::string_view name) {
  HostTensor host;
  ABSL_ASSIGN_OR_RETURN(os::FileDescriptor file, os::openForReading(path));
  ABSL_ASSIGN_OR_RETURN(
      host.file,
      os::Mapping::mapFile(file, path, os::Mapping::Access::CopyOnWrite));
  ABSL_RETURN_IF_ERROR(parse(host, path, name)).SetPrepend()
      << "cannot read " << quote(path) << ": ";
  return host;
}

static bool isInNumpy(const ElementType &type) {
  return !getNames(type).numpy.empty();
}

std::string_view getFileExtension(const ElementType &type) {
  return isInNumpy(type) ? ".npy" : ".safetensors";
}

absl::Status writeTensorFile(const std::string &path, const Tensor &tensor,
                             std::string_view name) {
  DeviceMemory contents = tensor.getContents();
  std::vector<char> staging;
  if (!tensor.isOnHost()) {
    staging.resize(contents.size);
    ABSL_RETURN_IF_ERROR(tensor.copyToHost(staging.data()));
    contents.address = staging.data();
  }
  std::span data(static_cast<const char *>(contents.address), contents.size);
  ABSL_ASSIGN_OR_RETURN(os::AtomicFile file, os::AtomicFile::create(path));
  ABSL_RETURN_IF_ERROR(
      file.append(isInNumpy(tensor.getType())
                      ? makeNpyHeader(tensor)
                      : makeSafetensorsHeader(tensor, name, data, staging)));
  ABSL_RETURN_IF_ERROR(file.append({data.data(), data.size()}));
  return file.commit();
}

} // namespace tercet::formats
