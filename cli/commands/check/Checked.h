#ifndef TERCET_CLI_COMMANDS_CHECK_CHECKED_H
#define TERCET_CLI_COMMANDS_CHECK_CHECKED_H

#include "cli/commands/check/Candidates.h"
#include "cli/commands/check/Conclusion.h"
#include "reference/check/Inputs.h"
#include "reference/interpreter/Model.h"

namespace tercet::cli {

/// All that either way of checking works on.
struct Checked {
  const WorkloadOptions &workload;
  const CheckOptions &options;
  const reference::Model &model;
  /// With open sessions.
  std::vector<Candidate> &candidates;
  /// By position. Those without a value are to be generated.
  std::vector<Tensor *> given;
  Conclusion conclusion;
  bool hasWrittenCase = false;
  /// Those on which the devices were first checked.
  check::FullInputs inputs;
};

/// Compares the outputs with those of the whole reference, and prints a table.
absl::Status checkWhole(Checked &checked);

/// Compares each kernel's results, and prints a table. `compile` must be how
/// the candidates' program was compiled. Gives false, having compared nothing,
/// if those options give another program.
absl::StatusOr<bool> checkLayers(Checked &checked,
                                 const CompileOptions &compile);

/// After one of those, compares the model's values with ONNX Runtime's, and
/// prints another table.
absl::Status checkAgainstOnnxRuntime(Checked &checked,
                                     const CompileOptions &compile);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_CHECKED_H
