#include "cli/commands/Check.h"

#include "backends/drivers/Drivers.h"
#include "cli/commands/Devices.h"
#include "cli/compile/Compiler.h"
#include "cli/process/Console.h"
#include "cli/process/FatalErrors.h"
#include "reference/check/Trial.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include <algorithm>

namespace tercet::cli {

using check::Finding;
using check::Trial;
using check::Verdict;

namespace {

/// The name of a round in which no input is generated.
constexpr std::string_view kGiven = "given";

/// One list of devices under test.
struct Candidate {
  std::string name;
  /// None for the reference itself.
  std::vector<DeviceId> devices;
  std::unique_ptr<Session> session;

  std::vector<Finding> judge(const reference::Model &model,
                             const Trial &trial) const {
    if (!session) {
      reference::Evaluation own =
          model.evaluate(trial.inputs, reference::Latitude::kIgnore);
      return trial.expectation->judge(own.status,
                                      own.lendOutputs(model.getSignature()));
    }
    std::vector<Tensor> outputs(model.getSignature().getOutputs().size());
    std::vector<std::vector<char>> contents;
    absl::Status status = call(trial, outputs, contents);
    return trial.expectation->judge(status, outputs);
  }

  /// Works on copies, since a donated input changes.
  absl::Status call(const Trial &trial, std::vector<Tensor> &outputs,
                    std::vector<std::vector<char>> &contents) const {
    std::vector<Tensor> inputs(trial.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(
          inputs[i], trial.inputs[i]->copyTo(session->getInputDevice(i)));
    }
    ABSL_RETURN_IF_ERROR(
        session->call(getAddresses(inputs), getAddresses(outputs)));
    for (Tensor &output : outputs) {
      std::vector<char> &bytes =
          contents.emplace_back(output.getContents().size);
      ABSL_RETURN_IF_ERROR(output.copyToHost(bytes.data()));
      ABSL_ASSIGN_OR_RETURN(output,
                            Tensor::borrow(output.getType(), output.getShape(),
                                           bytes.data(), bytes.size()));
    }
    return absl::OkStatus();
  }
};

class Report {
public:
  explicit Report(const Signature &signature) : signature(signature) {}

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
        absl::StrAppend(&subject, "output ",
                        output.name.empty() ? row[2] : quote(output.name),
                        finding.verdict == Verdict::Mismatch ? " " : ": ");
      }
      rows.push_back(row);
      verdicts.insert(finding.verdict);
      if (!finding.detail.empty())
        (finding.verdict == Verdict::Mismatch ? mismatches : notes)
            .push_back(subject + finding.detail);
    }
  }

  /// Names each executable of the artifact that no candidate runs.
  void noteUnusedTargets(const std::vector<Candidate> &candidates) {
    const artifact::Contents &contents =
        candidates.front().session->getProgram().artifact.contents;
    std::set<std::string> labels;
    for (const Candidate &candidate : candidates)
      for (size_t i = 0; i < contents.countDevices(); ++i)
        labels.insert(candidate.session->getExecutable(i).getLabel());
    for (const artifact::Executable &code : contents.executables)
      if (!labels.contains(code.getLabel()))
        notes.push_back(absl::StrCat(
            "not checked: the code for ", printable(code.getLabel()),
            code.variant.empty()
                ? ", which no device here runs; `tercet devices` says why"
                : ", which is not the variant that this machine runs"));
  }

  bool has(Verdict verdict) const { return verdicts.contains(verdict); }

  absl::Status conclude() {
    if (has(Verdict::Sampled))
      notes.emplace_back(
          "sampled: the proved bound is too wide to be of use, so the "
          "tolerance comes from perturbing the reference");
    ABSL_RETURN_IF_ERROR(print(absl::StrCat(
        formatRows(),
        notes.empty() ? "" : "\n" + absl::StrJoin(notes, "\n") + "\n")));
    if (mismatches.empty())
      return explainDoubts();
    constexpr size_t kMaxLines = 5;
    if (size_t count = mismatches.size(); count > kMaxLines) {
      mismatches.resize(kMaxLines);
      mismatches.push_back(absl::StrCat("and ", count - kMaxLines, " more"));
    }
    return absl::FailedPreconditionError(absl::StrJoin(mismatches, "\n"));
  }

private:
  /// Succeeds only if each row compared values.
  absl::Status explainDoubts() const {
    std::vector<std::string_view> doubts;
    if (has(Verdict::Empty))
      doubts.emplace_back("empty: an output has no elements, so no values were "
                          "compared; choose other sizes with --dim or --input");
    if (has(Verdict::BothFail))
      doubts.emplace_back("both fail: no values were compared; choose valid "
                          "inputs with --dim or --input");
    if (has(Verdict::Undecided))
      doubts.emplace_back(
          "UNDECIDED: nothing is seen to be wrong, but a wrong result could "
          "pass; try other inputs with --dim or --input, or a part of the "
          "model");
    if (verdicts.empty())
      doubts.emplace_back("the model has no outputs, so nothing was compared");
    return doubts.empty() ? absl::OkStatus()
                          : makeUndecidedError(absl::StrJoin(doubts, "\n"));
  }

  std::string formatRows() const {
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

  const Signature &signature;
  std::vector<std::vector<std::string>> rows = {
      {"device", "inputs", "output", "type", "result", "error", "allowed"}};
  std::vector<std::string> notes, mismatches;
  std::set<Verdict> verdicts;
};

} // namespace

static absl::StatusOr<std::vector<Candidate>>
findCandidates(const CheckOptions &options) {
  std::vector<std::string> lists = options.devices;
  if (lists.empty()) {
    std::shared_ptr<const Program> given;
    if (!options.artifact.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          given, Program::load(options.artifact, artifact::Loading::Map));
    }
    for (auto [driver, ordinal] : findDistinctDevices(getDrivers()))
      if (!given || std::ranges::count(given->artifact.contents.executables,
                                       driver->getTarget(),
                                       &artifact::Executable::target) != 0)
        lists.push_back(absl::StrCat(driver->getName(), ":", ordinal));
    if (lists.empty())
      return absl::FailedPreconditionError(
          "the artifact has no code for any device of this machine");
  }
  std::vector<Candidate> candidates;
  for (const std::string &list : lists) {
    candidates.push_back({list});
    if (!isReference(list)) {
      ABSL_ASSIGN_OR_RETURN(candidates.back().devices,
                            findDevices(list, getDriversAndReference()));
    }
  }
  return candidates;
}

static absl::Status openSessions(std::vector<Candidate> &candidates,
                                 WorkloadOptions workload,
                                 const std::string &artifact) {
  std::vector<DeviceId> devices;
  size_t longest = 0;
  for (const Candidate &candidate : candidates) {
    devices.insert(devices.end(), candidate.devices.begin(),
                   candidate.devices.end());
    longest = std::max(longest, candidate.devices.size());
  }
  if (devices.empty())
    return artifact.empty() ? absl::OkStatus()
                            : makeUndecidedError(
                                  "the reference runs no artifact, so nothing "
                                  "would be compared; add another --device");
  if (!artifact.empty())
    workload.path = artifact;
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        obtainProgram(workload, devices, longest));
  for (Candidate &candidate : candidates)
    if (!candidate.devices.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          candidate.session,
          Session::create(program, candidate.devices, workload.device));
    }
  return absl::OkStatus();
}

static bool haveSameTypes(const Signature &a, const Signature &b) {
  auto format = &Signature::Parameter::formatType;
  return std::ranges::equal(a.getInputs(), b.getInputs(), {}, format, format) &&
         std::ranges::equal(a.getOutputs(), b.getOutputs(), {}, format, format);
}

/// An artifact shows which of the model's names `--free-dim` has freed: it
/// lacks them.
static absl::StatusOr<reference::Model>
loadReference(const WorkloadOptions &workload,
              const std::vector<Candidate> &candidates) {
  CompileOptions options = workload.compile;
  ABSL_ASSIGN_OR_RETURN(reference::Model model,
                        reference::Model::load(workload.path, options));
  auto listNames = [](const Signature &signature) {
    std::set<std::string> names;
    for (const Signature::Parameter &input : signature.getInputs())
      for (const artifact::Dimension &dimension : input.shape)
        names.insert(dimension.name);
    return names;
  };
  auto open = std::ranges::find_if(candidates, [](const Candidate &each) {
    return each.session != nullptr;
  });
  if (open == candidates.end() ||
      !absl::EndsWithIgnoreCase(workload.path, ".onnx"))
    return model;
  std::set<std::string> kept = listNames(open->session->getProgram().signature);
  for (const std::string &name : listNames(model.getSignature()))
    if (!name.empty() && !kept.contains(name))
      options.freeDimensions.insert(name);
  if (options.freeDimensions == workload.compile.freeDimensions)
    return model;
  return reference::Model::load(workload.path, options);
}

absl::Status checkDevices(const WorkloadOptions &workload,
                          const CheckOptions &options) {
  if (!isModel(workload.path))
    return absl::InvalidArgumentError(
        "the reference needs a .onnx, .mlir or .mlirbc model; give an artifact "
        "of it with --artifact");
  ABSL_ASSIGN_OR_RETURN(std::vector<Candidate> candidates,
                        findCandidates(options));
  ABSL_RETURN_IF_ERROR(openSessions(candidates, workload, options.artifact));
  expectFatalErrors(/*isImporting=*/true);
  ABSL_ASSIGN_OR_RETURN(reference::Model model,
                        loadReference(workload, candidates));
  const Signature &signature = model.getSignature();
  for (const Candidate &candidate : candidates)
    if (candidate.session &&
        !haveSameTypes(candidate.session->getProgram().signature, signature))
      return absl::InvalidArgumentError("the artifact's inputs and outputs are "
                                        "not the model's; compile it again");
  ABSL_ASSIGN_OR_RETURN(Inputs given, Inputs::readSome(signature, workload));

  Report report(signature);
  if (options.devices.empty())
    report.noteUnusedTargets(candidates);
  auto tryFloats = [&](check::Floats floats,
                       std::string_view name) -> absl::Status {
    showProgress("reference");
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial,
                          Trial::create(model, getAddresses(given.tensors),
                                        options.dimensions, floats));
    trial->expectation->sample();
    showProgress("");
    for (const Candidate &candidate : candidates)
      report.add(candidate.name, name, *trial, candidate.judge(model, *trial));
    return absl::OkStatus();
  };
  bool lacksFloats = false;
  for (size_t i = 0; i < given.tensors.size(); ++i)
    lacksFloats |=
        !given.tensors[i].hasValue() &&
        reference::getScalarType(*signature.getInputs()[i].type).format !=
            nullptr;
  ABSL_RETURN_IF_ERROR(tryFloats(
      check::Floats::Random,
      workload.inputs.size() == given.tensors.size() ? kGiven : "random"));
  if (lacksFloats &&
      (report.has(Verdict::Bounded) || report.has(Verdict::Sampled) ||
       report.has(Verdict::Undecided)))
    ABSL_RETURN_IF_ERROR(tryFloats(check::Floats::Whole, "whole"));
  return report.conclude();
}

} // namespace tercet::cli
