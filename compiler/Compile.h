#ifndef TERCET_COMPILER_COMPILE_H
#define TERCET_COMPILER_COMPILE_H

#include "compiler/Options.h"
#include "compiler/Stages.h"
#include "runtime/artifact/Contents.h"

#include "absl/functional/function_ref.h"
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

using Examiner = absl::FunctionRef<absl::Status(
    mlir::ModuleOp dispatches, const artifact::Contents &contents)>;

/// Compiles likewise but writes nothing. `examine` is given the program as
/// kernels and their dispatches, and what its artifact would hold.
absl::Status compileAndExamine(const std::string &modelPath,
                               const CompileOptions &options,
                               std::span<const Backend *const> backends,
                               Examiner examine);

/// Runs only the stages before code generation, on one thread.
absl::Status compileToSchedule(const std::string &modelPath,
                               const CompileOptions &options,
                               const StageHooks &hooks);

} // namespace tercet

#endif // TERCET_COMPILER_COMPILE_H
