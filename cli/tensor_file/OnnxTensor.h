#ifndef TERCET_CLI_TENSOR_FILE_ONNXTENSOR_H
#define TERCET_CLI_TENSOR_FILE_ONNXTENSOR_H

#include "cli/tensor_file/HostTensor.h"

namespace tercet::cli {

/// Fills in `host` from its file, a serialised onnx.TensorProto.
absl::Status parseOnnxTensor(HostTensor &host);

} // namespace tercet::cli

#endif // TERCET_CLI_TENSOR_FILE_ONNXTENSOR_H
