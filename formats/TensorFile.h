#ifndef TERCET_FORMATS_TENSORFILE_H
#define TERCET_FORMATS_TENSORFILE_H

#include "formats/HostTensor.h"

#include <string>
#include <string_view>

namespace tercet::formats {

/// Reads a `.npy`, `.safetensors` or ONNX `.pb` file. `name` chooses among the
/// tensors of a file that has several.
absl::StatusOr<HostTensor> readTensorFile(const std::string &path,
                                          std::string_view name);

/// `.npy`, or `.safetensors` for a type that NumPy lacks.
std::string_view getFileExtension(const ElementType &type);

/// Writes the format that `getFileExtension` names.
absl::Status writeTensorFile(const std::string &path, const Tensor &tensor,
                             std::string_view name);

} // namespace tercet::formats

#endif // TERCET_FORMATS_TENSORFILE_H
