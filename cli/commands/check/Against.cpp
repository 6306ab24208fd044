#include "cli/commands/check/Checked.h"
#include "cli/commands/check/OnnxRuntime.h"
#include "cli/commands/check/Rows.h"
#include "cli/process/Console.h"
#include "reference/check/HostCall.h"
#include "reference/layers/Peer.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tercet::cli {

using reference::Array;
using Values = std::vector<std::optional<Array>>;

static constexpr char kEngine[] = "onnxruntime";

/// Rounding adds up through a model, so these differences are shown, not
/// judged.
static void noteDifferences(Checked &checked, const Values &values) {
  for (const Candidate &candidate : checked.candidates) {
    if (!candidate.session)
      continue;
    check::HostCall call(*candidate.session, checked.inputs.addresses);
    std::vector<Array> outputs = call.getArrays();
    std::optional<double> largest;
    for (auto [output, value] : llvm::zip(outputs, values))
      if (value && output.getType().format &&
          output.getShape() == value->getShape())
        for (int64_t offset = 0; offset < output.getCount(); ++offset)
          largest =
              std::fmax(largest.value_or(0), std::abs(output.get(offset).real -
                                                      value->get(offset).real));
    if (largest)
      checked.conclusion.notes.push_back(absl::StrFormat(
          "%s: the outputs' floats differ from ONNX Runtime's by up to %.2g",
          candidate.name, *largest));
  }
}

absl::Status checkAgainstOnnxRuntime(Checked &checked,
                                     const CompileOptions &compile) {
  const std::string &path = checked.workload.path;
  showProgress(kEngine);
  ABSL_ASSIGN_OR_RETURN(
      reference::Model model,
      reference::Model::load(path, compile, /*exposesValues=*/true));
  std::span<const Signature::Parameter> named =
      model.getSignature().getOutputs();
  ABSL_ASSIGN_OR_RETURN(
      std::vector<formats::HostTensor> files,
      runOnnxRuntime(path, model.getSignature(), checked.inputs.addresses));
  Conclusion &conclusion = checked.conclusion;
  auto introduce = [&](size_t position) {
    return absl::StrCat(kEngine, ": ", quote(named[position].name));
  };
  Values values(files.size());
  for (auto [position, file] : llvm::enumerate(files))
    if (file.tensor.hasValue() &&
        &file.tensor.getType() == named[position].type)
      values[position] = Array::borrow(file.tensor);
    else if (file.tensor.hasValue())
      conclusion.add(
          introduce(position),
          {.verdict = check::Verdict::Mismatch,
           .detail = absl::StrCat(" has type ", file.tensor.getType().name,
                                  ", but the reference has ",
                                  named[position].type->name)});
    else if (position < checked.model.getSignature().getOutputs().size())
      conclusion.add(introduce(position),
                     {.verdict = check::Verdict::Undecided,
                      .detail = " has a type that NumPy lacks"});

  absl::Status written = print("\n");
  written.Update(printHeading("engine", "value"));
  check::Finding end = check::compareWithPeer(
      model, checked.inputs.addresses, values,
      [&](size_t position, const std::string &node,
          const check::Comparison &comparison) {
        written.Update(printRow(kEngine, absl::StrCat(position),
                                &*values[position], comparison, node));
        check::Finding finding = comparison.finding;
        if (isAgreement(finding.verdict))
          finding.detail.clear();
        conclusion.add(
            absl::StrCat(introduce(position), " of ", printable(node), ": "),
            finding);
      });
  conclusion.add(absl::StrCat(kEngine, ": "), end);
  noteDifferences(checked, values);
  return written;
}

} // namespace tercet::cli
