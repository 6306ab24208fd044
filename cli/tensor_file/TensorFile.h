#ifndef TERCET_CLI_TENSOR_FILE_TENSORFILE_H
#define TERCET_CLI_TENSOR_FILE_TENSORFILE_H

#include "cli/tensor_file/HostTensor.h"

#include <string>
#include <string_view>

namespace tercet::cli {

/// Reads a `.npy`, `.safetensors` or ONNX `.pb` file. `name` chooses among the
/// tensors of a file that has several.
absl::StatusOr<HostTensor> readTensorFile(const std::string &path,
                                          std::string_view name);

/// `.npy`, or `.safetensors` for a type that NumPy lacks.
std::string_view getFileExtension(const ElementType &type);

/// Writes the format that `getFileExtension` names.
absl::Status writeTensorFile(const std::string &path, const Tensor &tensor,
                             std::string_view name);

} // namespace tercet::cli

#endif // TERCET_CLI_TENSOR_FILE_TENSORFILE_H
