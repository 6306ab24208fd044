#ifndef TERCET_COMPILER_COMPILE_H
#define TERCET_COMPILER_COMPILE_H

#include "compiler/Options.h"

#include "absl/status/status.h"

#include <span>
#include <string>

namespace tercet {

class Backend;

/// Compiles an `.onnx`, `.mlir` or `.mlirbc` file into an artifact, for those
/// of `backends` that the options name. One of `backends` must have a host
/// driver. On failure the message is ready to show to a user, and `outputPath`
/// is as it was.
absl::Status compile(const std::string &modelPath,
                     const std::string &outputPath,
                     const CompileOptions &options,
                     std::span<const Backend *const> backends);

} // namespace tercet

#endif // TERCET_COMPILER_COMPILE_H
