#include "backends/Backends.h"
#include "cli/commands/check/Checked.h"
#include "cli/commands/check/LayerCase.h"
#include "cli/commands/check/Rows.h"
#include "cli/commands/check/Simulators.h"
#include "cli/process/Console.h"
#include "cli/process/FatalErrors.h"
#include "compiler/Compile.h"
#include "compiler/ir/Constants.h"
#include "reference/check/Trial.h"
#include "reference/layers/Anchors.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include <chrono>

namespace tercet::cli {

using check::Comparison;
using check::Finding;
using check::Verdict;
using reference::Array;

namespace {

using Clock = std::chrono::steady_clock;

std::shared_ptr<const std::span<const char>>
readConstant(mlir::ElementsAttr constant) {
  auto bytes = std::make_shared<Bytes>(getBufferContents(constant));
  return {bytes, &bytes->data};
}

std::set<uint64_t> hashWeights(const artifact::Contents &contents,
                               const artifact::Executable &executable) {
  std::set<uint64_t> hashes;
  for (uint32_t blob :
       std::set(executable.constants.begin(), executable.constants.end())) {
    std::vector<char> bytes(contents.blobs[blob].size);
    if (!bytes.empty())
      contents.blobs[blob].fill(bytes);
    hashes.insert(check::hashBytes(bytes));
  }
  return hashes;
}

/// Checks one candidate.
class LayerCheck {
public:
  /// `program` and `compiled` are what this compiler makes of the model.
  LayerCheck(Checked &checked, const Candidate &candidate,
             mlir::ModuleOp program, const artifact::Contents &compiled)
      : checked(checked), candidate(candidate), session(*candidate.session),
        program(program), compiled(compiled) {}

  absl::Status run(std::span<Tensor *const> inputs) {
    ABSL_ASSIGN_OR_RETURN(check::Recording recording,
                          check::Recording::take(session, program, inputs));
    if (const absl::Status &failure = recording.call->status; !failure.ok()) {
      addOverall({.verdict = absl::IsInternal(failure) ? Verdict::Mismatch
                                                       : Verdict::Undecided,
                  .detail = absl::StrCat("failed: ", failure.message())});
      return written;
    }
    std::optional<std::set<uint64_t>> weights = findWeights();
    launchCount = recording.launchCount;
    start = Clock::now();
    check::KernelCheck kernels{checked.model, program, readConstant,
                               weights ? &*weights : nullptr,
                               std::bind_front(&LayerCheck::addLayer, this)};
    Finding host = kernels.run(recording, inputs);
    if (isAgreement(host.verdict))
      host = compareWithPlainCall(*recording.call, inputs);
    // After a wrong kernel, the outputs have nothing to add.
    if (!isAgreement(host.verdict))
      addOverall(host);
    else if (!hasMismatch)
      addOutputs(inputs, recording.call->getArrays());
    return written;
  }

private:
  /// Other code may lay its weights out in other ways.
  std::optional<std::set<uint64_t>> findWeights() {
    showProgress("weights");
    std::set<uint64_t> hashes;
    for (size_t device = 0; device < compiled.countDevices(); ++device) {
      auto same = std::ranges::find(compiled.executables,
                                    session.getExecutable(device).code,
                                    &artifact::Executable::code);
      if (same == compiled.executables.end()) {
        checked.conclusion.notes.push_back(
            candidate.name +
            ": the artifact's code is not what this Tercet "
            "generates, so only the weights that the samples use were checked");
        return std::nullopt;
      }
      hashes.merge(hashWeights(compiled, *same));
    }
    return hashes;
  }

  /// Recording waits for each kernel, which would hide a race between them.
  Finding compareWithPlainCall(const check::HostCall &recorded,
                               std::span<Tensor *const> inputs) {
    check::HostCall plain(session, inputs);
    std::vector<Array> first = recorded.getArrays(), second = plain.getArrays();
    if (!plain.status.ok())
      return {.verdict = Verdict::Mismatch,
              .detail = absl::StrCat("a second call failed: ",
                                     plain.status.message())};
    for (size_t i = 0; i < first.size(); ++i)
      if (!std::ranges::equal(first[i].getBytes(), second[i].getBytes()))
        return {.verdict = Verdict::Mismatch,
                .detail = absl::StrCat("output ", i,
                                       " differs between a call "
                                       "that is watched and one that is not")};
    return {Verdict::Exact};
  }

  void addRow(const std::string &layer, const Array *array,
              const Comparison &comparison, const std::string &node) {
    written.Update(printRow(candidate.name, layer, array, comparison, node));
  }

  void addOverall(const Finding &finding) {
    addRow("-", nullptr, {finding}, "-");
    checked.conclusion.add(candidate.name + ": ", finding);
  }

  void addLayer(check::Layer &layer) {
    const std::vector<std::string> &nodes = compiled.sites[layer.site].nodes;
    std::string node = nodes.empty() ? "the program" : nodes.front();
    std::string subject = absl::StrCat(candidate.name, ", layer ", layer.site,
                                       ": ", describeNodes(nodes), ": ");
    for (size_t i = 0; i < layer.comparisons.size(); ++i) {
      Comparison &comparison = layer.comparisons[i];
      // Such a result is no anchor, so the outputs are decided without it.
      comparison.isDeferred = comparison.finding.verdict == Verdict::Undecided;
      addRow(absl::StrCat(layer.site),
             i < layer.results.size() ? &layer.results[i] : nullptr, comparison,
             node);
      if (comparison.isDeferred)
        continue;
      Finding finding = comparison.finding;
      // Remarks on a sample of a layer that passes would only bury the rest.
      if (isAgreement(finding.verdict))
        finding.detail.clear();
      checked.conclusion.add(subject, finding);
      if (finding.verdict == Verdict::Mismatch &&
          !std::exchange(hasMismatch, true))
        writeCase(layer, subject + finding.detail);
    }
    results.insert(results.end(), layer.results.begin(), layer.results.end());

    ++launchesDone;
    double seconds =
        std::chrono::duration<double>(Clock::now() - start).count();
    showProgress(absl::StrFormat(
        "layer %d/%d, about %.0f s more", launchesDone, launchCount,
        seconds * static_cast<double>(launchCount - launchesDone) /
            static_cast<double>(launchesDone)));
  }

  static std::string describeNodes(std::span<const std::string> nodes) {
    constexpr size_t kMostNamed = 4;
    if (nodes.size() <= 1)
      return nodes.empty() ? "the program" : printable(nodes.front());
    size_t named = std::min(nodes.size(), kMostNamed);
    return printable(
        absl::StrCat(nodes.front(), ", fused with ",
                     absl::StrJoin(nodes.subspan(1, named - 1), ", "),
                     named < nodes.size()
                         ? absl::StrCat(" and ", nodes.size() - named, " more")
                         : ""));
  }

  /// Only the first wrong layer of the first wrong candidate becomes a case.
  void writeCase(check::Layer &layer, const std::string &about) {
    const std::string &directory = checked.options.caseDirectory;
    if (directory.empty() || std::exchange(checked.hasWrittenCase, true))
      return;
    absl::Status status = writeLayerCase(layer, about, directory);
    checked.conclusion.notes.push_back(
        status.ok() ? absl::StrCat("layer ", layer.site,
                                   " and its inputs are in ", quote(directory))
                    : absl::StrCat("no case was written: ", status.message()));
  }

  void addOutputs(std::span<Tensor *const> inputs,
                  const std::vector<Array> &outputs) {
    showProgress("outputs");
    const Signature &signature = checked.model.getSignature();
    check::ModelComparison comparison =
        check::compareWithModel(checked.model, inputs, results, outputs);
    bool isGenerated = !std::ranges::all_of(checked.given, &Tensor::hasValue);
    for (size_t i = 0; i < comparison.outputs.size(); ++i) {
      Finding &finding = comparison.outputs[i].finding;
      if (!finding.isOfOutput)
        return addOverall(finding);
      // Only the user's own inputs can mean to give NaN.
      if (isGenerated && check::rate(absl::OkStatus(), {&outputs[i], 1}) ==
                             check::Rating::MostlyNaN) {
        finding.verdict = std::max(finding.verdict, Verdict::Undecided);
        finding.detail =
            finding.detail.empty() ? "many elements are NaN" : finding.detail;
      }
      const std::string &name = signature.getOutputs()[i].name;
      addRow("output", &outputs[i], comparison.outputs[i],
             name.empty() ? absl::StrCat(i) : name);
      checked.conclusion.add(candidate.name + ": " +
                                 introduceOutput(signature, i, finding),
                             finding);
    }
  }

  Checked &checked;
  const Candidate &candidate;
  Session &session;
  mlir::ModuleOp program;
  const artifact::Contents &compiled;

  /// Of all the layers so far.
  std::vector<Array> results;
  bool hasMismatch = false;
  int64_t launchCount = 0, launchesDone = 0;
  Clock::time_point start;
  /// Of printing the table.
  absl::Status written;
};

bool haveSameLayers(const artifact::Contents &a, const artifact::Contents &b) {
  auto kernel = &artifact::Site::kernel;
  return a.hostProgram == b.hostProgram && a.kernelNames == b.kernelNames &&
         std::ranges::equal(a.sites, b.sites, {}, kernel, kernel);
}

absl::Status checkCandidates(Checked &checked, mlir::ModuleOp program,
                             const artifact::Contents &compiled) {
  showProgress("inputs");
  Session &first = *checked.candidates.front().session;
  ABSL_ASSIGN_OR_RETURN(check::FullInputs inputs,
                        check::FullInputs::findSmallest(
                            check::describeInputs(checked.model, checked.given,
                                                  checked.workload.dimensions),
                            [&](std::span<Tensor *const> tried) {
                              return check::HostCall(first, tried).rate();
                            }));
  if (!inputs.defaults.empty())
    checked.conclusion.notes.push_back(
        absl::StrCat("sizes: ",
                     printable(absl::StrJoin(inputs.defaults, ", ",
                                             absl::PairFormatter("="))),
                     "; --dim chooses others"));
  leaveOutSlowSimulators(checked, inputs.addresses);
  ABSL_RETURN_IF_ERROR(printHeading("device", "layer"));
  for (const Candidate &candidate : checked.candidates)
    ABSL_RETURN_IF_ERROR(LayerCheck(checked, candidate, program, compiled)
                             .run(inputs.addresses));
  checked.inputs = std::move(inputs);
  return absl::OkStatus();
}

} // namespace

absl::StatusOr<bool> checkLayers(Checked &checked,
                                 const CompileOptions &compile) {
  showProgress("kernels");
  expectFatalErrors(/*isImporting=*/false);
  CompileOptions options = compile;
  options.dumpDirectory.clear();
  bool isSame = false;
  absl::Status status = compileAndExamine(
      checked.workload.path, options, getBackends(),
      [&](mlir::ModuleOp program, const artifact::Contents &compiled) {
        isSame = haveSameLayers(
            findProgram(checked.candidates)->artifact.contents, compiled);
        return isSame ? checkCandidates(checked, program, compiled)
                      : absl::OkStatus();
      });
  showProgress("");
  ABSL_RETURN_IF_ERROR(status);
  return isSame;
}

} // namespace tercet::cli
