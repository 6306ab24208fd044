#include "cli/commands/check/Check.h"

#include "cli/commands/check/Checked.h"
#include "cli/commands/check/OnnxRuntime.h"
#include "cli/commands/check/Simulators.h"
#include "cli/compile/Compiler.h"
#include "cli/process/Console.h"
#include "cli/process/FatalErrors.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <ranges>

namespace tercet::cli {

/// Each weight is at least one step of the reference, and many instructions of
/// the simulator. Past this many, either takes too long for a default.
constexpr int64_t kManyWeights = 1 << 20;

static bool haveSameTypes(const Signature &a, const Signature &b) {
  auto format = &Signature::Parameter::formatType;
  return std::ranges::equal(a.getInputs(), b.getInputs(), {}, format, format) &&
         std::ranges::equal(a.getOutputs(), b.getOutputs(), {}, format, format);
}

/// An artifact shows which of the model's names `--free-dim` has freed: it
/// lacks them.
static std::set<std::string> findFreedDimensions(const Signature &model,
                                                 const Signature &program) {
  auto listNames = [](const Signature &signature) {
    std::set<std::string> names;
    for (const Signature::Parameter &input : signature.getInputs())
      for (const artifact::Dimension &dimension : input.shape)
        names.insert(dimension.name);
    return names;
  };
  std::set<std::string> freed = listNames(model), kept = listNames(program);
  std::erase_if(freed, [&](const std::string &name) {
    return name.empty() || kept.contains(name);
  });
  return freed;
}

/// Adds the options that an artifact shows it was compiled with.
static void learnOptions(const artifact::Contents &contents,
                         CompileOptions &options) {
  options.targets.clear();
  for (const artifact::Executable &executable : contents.executables)
    options.targets.push_back(executable.target);
  options.devices = static_cast<int>(contents.countDevices());
  options.donations.clear();
  auto spell = [](const std::vector<artifact::Parameter> &all,
                  size_t position) {
    return all[position].name.empty() ? absl::StrCat(position)
                                      : all[position].name;
  };
  for (size_t i = 0; i < contents.inputs.size(); ++i)
    if (std::optional<int64_t> to = contents.inputs[i].donatedTo)
      options.donations.emplace_back(spell(contents.inputs, i),
                                     spell(contents.outputs, *to));
}

static absl::Status compare(Checked &checked, const CompileOptions &compile,
                            bool isLarge) {
  using enum CheckOptions::Way;
  CheckOptions::Way way = checked.options.way;
  bool hasSessions =
      std::ranges::all_of(checked.candidates, [](const Candidate &each) {
        return each.session != nullptr;
      });
  if (way == Layers && !hasSessions)
    return absl::InvalidArgumentError(
        "the reference has no kernels to check by "
        "layer; leave it out of --device");
  if (way == Whole || (way == BySize && !(isLarge && hasSessions)))
    return checkWhole(checked);

  Conclusion before = checked.conclusion;
  ABSL_ASSIGN_OR_RETURN(bool isChecked, checkLayers(checked, compile));
  std::string why =
      "the artifact's kernels are not those that this Tercet forms "
      "of the model; give --layers and the options that it was "
      "compiled with, or compile it again";
  if (way == Layers)
    return isChecked ? absl::OkStatus() : absl::InvalidArgumentError(why);
  if (!isChecked) {
    checked.conclusion.notes.push_back("not checked by layer: " + why);
    return checkWhole(checked);
  }
  if (checked.conclusion.has(check::Verdict::Mismatch) ||
      !checked.conclusion.has(check::Verdict::Undecided))
    return absl::OkStatus();
  // A simulator that has been left out stays out, so its note is kept.
  std::ranges::copy_if(
      checked.conclusion.notes | std::views::drop(before.notes.size()),
      std::back_inserter(before.notes), [](const std::string &note) {
        return note.starts_with("not checked: ");
      });
  checked.conclusion = before;
  ABSL_RETURN_IF_ERROR(
      print("\nThat decides nothing, so the whole reference runs. "
            "--layers stops here, and says why.\n\n"));
  return checkWhole(checked);
}

absl::Status checkDevices(const WorkloadOptions &workload,
                          const CheckOptions &options) {
  if (!isModel(workload.path))
    return absl::InvalidArgumentError(
        "the reference needs a .onnx, .mlir or .mlirbc model; give an artifact "
        "of it with --artifact");
  bool isOnnx = absl::EndsWithIgnoreCase(workload.path, ".onnx");
  if (options.isAgainstOnnxRuntime && !isOnnx)
    return absl::InvalidArgumentError("ONNX Runtime takes only a .onnx model");
  if (options.isAgainstOnnxRuntime) {
    ABSL_RETURN_IF_ERROR(findOnnxRuntime());
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<Candidate> candidates,
                        findCandidates(options));
  expectFatalErrors(/*isImporting=*/true);
  ABSL_ASSIGN_OR_RETURN(
      reference::Model model,
      reference::Model::load(workload.path, workload.compile));
  bool isLarge = model.countWeights() > kManyWeights;
  Conclusion conclusion;
  if (isLarge && options.devices.empty() &&
      options.way != CheckOptions::Way::Whole)
    conclusion.notes =
        leaveOutSimulators(candidates, "is slow for so large a model");
  ABSL_RETURN_IF_ERROR(openSessions(candidates, workload, options.artifact));

  CompileOptions compile = getCompileOptions(candidates, workload);
  if (const Program *program = findProgram(candidates)) {
    if (std::set<std::string> freed =
            findFreedDimensions(model.getSignature(), program->signature);
        isOnnx && !freed.empty()) {
      compile.freeDimensions.merge(freed);
      ABSL_ASSIGN_OR_RETURN(model,
                            reference::Model::load(workload.path, compile));
    }
    if (!haveSameTypes(program->signature, model.getSignature()))
      return absl::InvalidArgumentError("the artifact's inputs and outputs are "
                                        "not the model's; compile it again");
    if (!options.artifact.empty())
      learnOptions(program->artifact.contents, compile);
    if (options.devices.empty())
      std::ranges::move(noteUnusedTargets(candidates),
                        std::back_inserter(conclusion.notes));
  }

  ABSL_ASSIGN_OR_RETURN(Inputs given,
                        Inputs::readSome(model.getSignature(), workload));
  Checked checked{
      workload,  options, model, candidates, getAddresses(given.tensors),
      conclusion};
  ABSL_RETURN_IF_ERROR(compare(checked, compile, isLarge));
  absl::Status engine = options.isAgainstOnnxRuntime
                            ? checkAgainstOnnxRuntime(checked, compile)
                            : absl::OkStatus();
  absl::Status verdict = checked.conclusion.conclude();
  // A mismatch matters more than an engine that could not run.
  return engine.ok() || checked.conclusion.has(check::Verdict::Mismatch)
             ? verdict
             : engine;
}

} // namespace tercet::cli
