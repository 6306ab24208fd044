// Each round compiles the model with the next variation of every kernel's
// configuration (compiler/Tuning.h), and calls it in turn with the model as it
// is compiled by default, so that a machine's drift falls on both alike.

#include "cli/commands/Commands.h"
#include "cli/commands/bench/Caller.h"
#include "cli/compile/Compiler.h"
#include "cli/compile/TuningFile.h"
#include "cli/process/Console.h"
#include "cli/process/ScratchDirectory.h"
#include "reference/check/HostCall.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"

#include "absl/strings/str_format.h"

#include <cmath>
#include <fstream>

namespace tercet::cli {
namespace {

/// A smaller gain is within the noise.
constexpr double kLeastSpeedup = 1.03;

/// The model in one set of configurations.
struct Contestant {
  Contestant(Session &session, std::span<Tensor *const> inputs)
      : contents(session.getProgram().artifact.contents),
        caller(session, inputs),
        seconds(contents.kernelNames.size(), HUGE_VAL) {}

  absl::Status call() {
    Profile profile;
    ABSL_RETURN_IF_ERROR(caller.prepare());
    ABSL_RETURN_IF_ERROR(caller.call(&profile, nullptr));
    std::vector<double> totals(seconds.size());
    for (size_t site = 0; site < profile.sites.size(); ++site)
      totals[contents.sites[site].kernel] +=
          std::chrono::duration<double>(profile.sites[site].total).count();
    std::ranges::transform(seconds, totals, seconds.begin(), std::ranges::min);
    return absl::OkStatus();
  }

  const artifact::Contents &contents;
  Caller caller;
  /// The least that each kernel has taken in one call.
  std::vector<double> seconds;
};

/// For each kernel, the time of `usual` over that of `varied`.
absl::StatusOr<std::vector<double>> race(Session &usual, Session &varied,
                                         std::span<Tensor *const> inputs) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLeastCalls = 4;
  constexpr std::chrono::milliseconds kLeastTime(400);
  Contestant first(usual, inputs), second(varied, inputs);
  Clock::time_point start = Clock::now();
  for (int i = 0; i < kLeastCalls || Clock::now() - start < kLeastTime; ++i) {
    ABSL_RETURN_IF_ERROR(first.call());
    ABSL_RETURN_IF_ERROR(second.call());
  }
  std::vector<double> speedups(first.seconds.size());
  std::ranges::transform(first.seconds, second.seconds, speedups.begin(),
                         [](double x, double y) { return y > 0 ? x / y : 1; });
  return speedups;
}

/// Those of the kernels of the executable that `session` runs.
std::vector<std::string> readKeys(const std::string &path,
                                  const Session &session) {
  const artifact::Contents &contents = session.getProgram().artifact.contents;
  std::ifstream file(path);
  std::vector<std::string> all(std::istream_iterator<std::string>(file), {});
  auto first =
      all.begin() + (&session.getExecutable(0) - contents.executables.data()) *
                        std::ssize(contents.kernelNames);
  return {first, first + std::ssize(contents.kernelNames)};
}

} // namespace

absl::Status tune(const WorkloadOptions &given, const std::string &outputPath) {
  if (!isModel(given.path))
    return absl::InvalidArgumentError(
        "tuning compiles a model many times, and so needs its .onnx, .mlir or "
        ".mlirbc file");
  if (given.devices.find(',') != std::string::npos)
    return absl::InvalidArgumentError("tune one device at a time");
  ABSL_RETURN_IF_ERROR(os::AtomicFile::resolve(outputPath).status());
  ABSL_ASSIGN_OR_RETURN(
      std::unique_ptr<ScratchDirectory> scratch,
      ScratchDirectory::create(std::filesystem::temp_directory_path()));
  WorkloadOptions options = given;
  options.compile.keysPath = scratch->getPath() / "keys";
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> usual, openSession(options));
  std::vector<std::string> keys = readKeys(options.compile.keysPath, *usual);

  const Program &program = usual->getProgram();
  ABSL_ASSIGN_OR_RETURN(Inputs files,
                        Inputs::readSome(program.signature, options));
  std::vector<Tensor *> addresses = getAddresses(files.tensors);
  ABSL_ASSIGN_OR_RETURN(check::FullInputs inputs,
                        check::FullInputs::findSmallest(
                            {program.signature, addresses, options.dimensions},
                            [&](std::span<Tensor *const> tried) {
                              return check::HostCall(*usual, tried).rate();
                            }));
  for (const auto &[name, size] : inputs.defaults)
    printWarning(absl::StrFormat("tuning for %s=%d; --dim chooses another size",
                                 name, size));

  const std::vector<std::string> &chosen =
      usual->getExecutable(0).configurations;
  std::map<size_t, TunedKernel> best;
  for (options.compile.variation = 1;; ++options.compile.variation) {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> varied,
                          openSession(options));
    const std::vector<std::string> &tried =
        varied->getExecutable(0).configurations;
    if (tried == chosen)
      break;
    ABSL_ASSIGN_OR_RETURN(std::vector<double> speedups,
                          race(*usual, *varied, inputs.addresses));
    for (size_t i = 0; i < tried.size(); ++i)
      if (tried[i] != chosen[i] &&
          speedups[i] > (best.contains(i) ? best[i].speedup : kLeastSpeedup))
        best[i] = {keys[i], tried[i], program.artifact.contents.kernelNames[i],
                   speedups[i]};
  }

  // Some of so many trials win by chance, so the winners have to win again.
  std::string report;
  options.compile.variation = 0;
  for (const auto &[ordinal, kernel] : best)
    options.compile.tuning[kernel.key] = kernel.configuration;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> tuned, openSession(options));
  ABSL_ASSIGN_OR_RETURN(std::vector<double> speedups,
                        race(*usual, *tuned, inputs.addresses));
  std::vector<TunedKernel> kept;
  int faster = 0;
  for (size_t i = 0; i < chosen.size(); ++i) {
    TunedKernel &kernel = kept.emplace_back(
        keys[i], chosen[i], program.artifact.contents.kernelNames[i], 1);
    if (!best.contains(i) || speedups[i] < kLeastSpeedup)
      continue;
    ++faster;
    kernel.configuration = best[i].configuration;
    kernel.speedup = speedups[i];
    absl::StrAppendFormat(&report, "%.2fx  %s  %s\n", kernel.speedup,
                          printable(kernel.name), kernel.configuration);
  }
  ABSL_RETURN_IF_ERROR(
      writeTuningFile(outputPath, usual->getDevice(0)->describe(), kept));
  return print(
      absl::StrFormat("%s%d of %d kernels have a faster configuration\n",
                      report, faster, chosen.size()));
}

} // namespace tercet::cli
