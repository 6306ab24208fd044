#ifndef TERCET_CLI_COMPILE_COMPILER_H
#define TERCET_CLI_COMPILE_COMPILER_H

#include "compiler/Options.h"
#include "runtime/Program.h"

#include <string>

namespace tercet::cli {

/// Whether `status` stands for an error that the compiler has shown to the
/// user.
inline bool wasReported(const absl::Status &status) {
  return absl::IsAborted(status) && status.message().empty();
}

/// The path of `tercet-compile`, which holds the compiler and the reference
/// interpreter.
std::string findHelperProgram();

/// Precedes an encoded `CompileRequest` on that program's command line.
inline constexpr std::string_view kCompileRequestFlag = "--compile-request";

/// Whether `path` names something to compile rather than an artifact.
bool isModel(std::string_view path);

/// `tercet compile`. On failure `outputPath` is as it was.
absl::Status compileToFile(const std::string &modelPath,
                           const std::string &outputPath,
                           const CompileOptions &options);

/// Compiles a model and leaves no file behind.
absl::StatusOr<std::shared_ptr<const Program>>
compileToProgram(const std::string &modelPath, const CompileOptions &options);

} // namespace tercet::cli

#endif // TERCET_CLI_COMPILE_COMPILER_H
