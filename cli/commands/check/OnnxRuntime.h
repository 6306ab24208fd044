#ifndef TERCET_CLI_COMMANDS_CHECK_ONNXRUNTIME_H
#define TERCET_CLI_COMMANDS_CHECK_ONNXRUNTIME_H

#include "formats/HostTensor.h"
#include "runtime/Signature.h"

namespace tercet::cli {

/// Fails, and says what to install, if there is no Python with ONNX Runtime.
absl::Status findOnnxRuntime();

/// Runs an ONNX model on ONNX Runtime, in a Python process, and gives the
/// values that the outputs of `signature` name. Those of a type that NumPy
/// lacks are left without a value.
absl::StatusOr<std::vector<formats::HostTensor>>
runOnnxRuntime(const std::string &model, const Signature &signature,
               std::span<Tensor *const> inputs);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_ONNXRUNTIME_H
