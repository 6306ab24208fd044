#include "cli/commands/Reference.h"

#include "cli/commands/Devices.h"
#include "cli/commands/check/Check.h"
#include "cli/compile/Compiler.h"
#include "cli/process/FatalErrors.h"
#include "reference/interpreter/Model.h"

#include "absl/status/status_macros.h"

namespace tercet::cli {
namespace {

struct Interpretation {
  static absl::StatusOr<Interpretation>
  prepare(const WorkloadOptions &options) {
    if (!isModel(options.path))
      return absl::InvalidArgumentError("the reference runs a .onnx, .mlir or "
                                        ".mlirbc model, not an artifact");
    expectFatalErrors(/*isImporting=*/true);
    ABSL_ASSIGN_OR_RETURN(
        reference::Model model,
        reference::Model::load(options.path, options.compile));
    ABSL_ASSIGN_OR_RETURN(Inputs inputs,
                          Inputs::read(model.getSignature(), options));
    return Interpretation{std::move(model), std::move(inputs)};
  }

  reference::Evaluation call() {
    return model.evaluate(getAddresses(inputs.tensors),
                          reference::Latitude::kIgnore);
  }

  reference::Model model;
  Inputs inputs;
};

absl::Status runReference(const WorkloadOptions &options,
                          const std::string &outputDirectory) {
  ABSL_ASSIGN_OR_RETURN(Interpretation interpretation,
                        Interpretation::prepare(options));
  reference::Evaluation evaluation = interpretation.call();
  ABSL_RETURN_IF_ERROR(evaluation.status);
  const Signature &signature = interpretation.model.getSignature();
  return writeOutputs(signature, evaluation.lendOutputs(signature),
                      outputDirectory);
}

absl::Status benchReference(const WorkloadOptions &workload,
                            const BenchOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Interpretation interpretation,
                        Interpretation::prepare(workload));
  return timeCalls(
      {.options = workload,
       .description = getDriversAndReference().back()->listDevices()->front(),
       .prepare = [] { return absl::OkStatus(); },
       .call = [&](Profile *,
                   Trace *) { return interpretation.call().status; }},
      options);
}

} // namespace

ReferenceCommands getReferenceCommands() {
  return {runReference, benchReference, checkDevices};
}

} // namespace tercet::cli
