#include "cli/commands/check/Checked.h"
#include "cli/commands/check/Simulators.h"
#include "cli/process/Console.h"
#include "reference/check/HostCall.h"
#include "reference/check/Trial.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

#include <algorithm>

namespace tercet::cli {

using check::Finding;
using check::Trial;
using check::Verdict;

namespace {

/// The name of a round in which no input is generated.
constexpr std::string_view kGiven = "given";

std::vector<Finding> judge(const Candidate &candidate,
                           const reference::Model &model, const Trial &trial) {
  if (candidate.session) {
    check::HostCall call(*candidate.session, trial.inputs.addresses);
    return trial.expectation->judge(call.status, call.outputs);
  }
  reference::Evaluation own =
      model.evaluate(trial.inputs.addresses, reference::Latitude::kIgnore);
  return trial.expectation->judge(own.status,
                                  own.lendOutputs(model.getSignature()));
}

class Table {
public:
  Table(const Signature &signature, Conclusion &conclusion)
      : signature(signature), conclusion(conclusion) {}

  void add(const std::string &device, std::string_view inputs,
           const Trial &trial, std::vector<Finding> findings) {
    for (size_t i = 0; i < findings.size(); ++i) {
      Finding &finding = findings[i];
      // Only the user's own inputs can mean to give NaN.
      if (finding.isAllNaN && inputs != kGiven)
        finding.verdict = std::max(finding.verdict, Verdict::Undecided);
      std::vector<std::string> row = {device,
                                      std::string(inputs),
                                      "-",
                                      "-",
                                      std::string(getName(finding.verdict)),
                                      "-",
                                      "-"};
      std::string subject = device + ", " + row[1] + " inputs: ";
      if (finding.isOfOutput) {
        const Signature::Parameter &output = signature.getOutputs()[i];
        row[2] = output.name.empty() ? absl::StrCat(i) : printable(output.name);
        row[3] = absl::StrCat(
            output.type->name,
            formatShape(
                trial.expectation->getEvaluation().outputs[i].getShape()));
        row[5] = absl::StrFormat("%.2g", finding.error);
        row[6] = absl::StrFormat("%.2g", finding.allowance);
        subject += introduceOutput(signature, i, finding);
      }
      rows.push_back(row);
      conclusion.add(subject, finding);
    }
  }

  std::string format() const {
    std::vector<size_t> widths(rows.front().size());
    for (const std::vector<std::string> &row : rows)
      for (size_t column = 0; column + 1 < row.size(); ++column)
        widths[column] = std::max(widths[column], row[column].size() + 2);
    std::string text;
    for (const std::vector<std::string> &row : rows) {
      for (size_t column = 0; column < row.size(); ++column)
        absl::StrAppendFormat(&text, "%-*s", static_cast<int>(widths[column]),
                              row[column]);
      text += '\n';
    }
    return text;
  }

private:
  const Signature &signature;
  Conclusion &conclusion;
  std::vector<std::vector<std::string>> rows = {
      {"device", "inputs", "output", "type", "result", "error", "allowed"}};
};

} // namespace

absl::Status checkWhole(Checked &checked) {
  const reference::Model &model = checked.model;
  const Signature &signature = model.getSignature();
  const std::vector<Tensor *> &given = checked.given;
  Conclusion &conclusion = checked.conclusion;
  Table table(signature, conclusion);
  auto tryFloats = [&](check::Floats floats,
                       std::string_view name) -> absl::Status {
    showProgress("reference");
    ABSL_ASSIGN_OR_RETURN(
        std::unique_ptr<Trial> trial,
        Trial::create(model, given, checked.workload.dimensions, floats));
    leaveOutSlowSimulators(checked, trial->inputs.addresses);
    trial->expectation->sample();
    showProgress("");
    for (const Candidate &candidate : checked.candidates)
      table.add(candidate.name, name, *trial, judge(candidate, model, *trial));
    if (floats == check::Floats::Random)
      checked.inputs = std::move(trial->inputs);
    return absl::OkStatus();
  };
  bool lacksFloats = false;
  for (size_t i = 0; i < given.size(); ++i)
    lacksFloats |=
        !given[i]->hasValue() &&
        reference::getScalarType(*signature.getInputs()[i].type).format !=
            nullptr;
  ABSL_RETURN_IF_ERROR(tryFloats(
      check::Floats::Random,
      std::ranges::all_of(given, &Tensor::hasValue) ? kGiven : "random"));
  if (lacksFloats &&
      (conclusion.has(Verdict::Bounded) || conclusion.has(Verdict::Sampled) ||
       conclusion.has(Verdict::Undecided)))
    ABSL_RETURN_IF_ERROR(tryFloats(check::Floats::Whole, "whole"));
  return print(table.format());
}

} // namespace tercet::cli
