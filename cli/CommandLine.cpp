#include "cli/CommandLine.h"

#include "backends/drivers/Drivers.h"
#include "build/Version.h"
#include "cli/commands/Devices.h"
#include "cli/compile/CompileRequest.h"
#include "cli/compile/Compiler.h"
#include "cli/compile/TuningFile.h"
#include "cli/process/Console.h"
#include "cli/process/Signals.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include <CLI/CLI.hpp>

#include <filesystem>
#include <ranges>
#include <unistd.h>

namespace tercet::cli {
namespace fs = std::filesystem;

using Strings = std::vector<std::string>;

static constexpr char kCompileGroup[] = "Compiling a model";
static constexpr char kModelHelp[] =
    "A .onnx, .mlir or .mlirbc file, or a checkpoint's folder or .gguf file";

/// An option that may be repeated, with one value each time.
static CLI::Option *
addRepeated(CLI::App &command, const std::string &flag,
            const std::string &valueName, const std::string &help,
            const std::function<void(const Strings &)> &use) {
  return command.add_option_function<Strings>(flag, use, help)
      ->type_name(valueName)
      ->allow_extra_args(false);
}

static CLI::Option *
addPairs(CLI::App &command, const std::string &flag,
         const std::string &valueName, const std::string &help,
         std::vector<std::pair<std::string, std::string>> &pairs) {
  return addRepeated(
      command, flag, valueName, help, [=, &pairs](const Strings &values) {
        for (const std::string &value : values) {
          auto &[left, right] =
              pairs.emplace_back(std::pair<std::string, std::string>(
                  absl::StrSplit(value, absl::MaxSplits('=', 1))));
          if (left.empty() || right.empty())
            throw CLI::ValidationError(flag, "expected " + valueName +
                                                 ", got '" + value + "'");
        }
      });
}

template <typename Value>
static void addChoice(CLI::App &command, const std::string &flag,
                      const std::map<std::string, Value> &choices, Value &value,
                      const std::string &help) {
  command
      .add_option_function<std::string>(
          flag, [&](const std::string &name) { value = choices.at(name); },
          help)
      ->type_name(absl::StrJoin(std::views::keys(choices).begin(),
                                std::views::keys(choices).end(), "|"))
      ->check(CLI::IsMember(choices).description(""))
      ->group(kCompileGroup);
}

/// The devices need not be on this machine.
static void addIntendedDevices(CLI::App &command, CompileOptions &options) {
  auto use = [&](const Strings &devices) {
    options.devices = static_cast<int>(devices.size());
    Strings targets;
    for (const std::string &device : devices) {
      auto driver = std::ranges::find(
          getDrivers(), device.substr(0, device.find_first_of(":@")),
          &Driver::getName);
      if (driver == getDrivers().end())
        throw CLI::ValidationError("--device",
                                   "unknown device '" + device + "'");
      targets.emplace_back((*driver)->getTarget());
    }
    if (command.count("--target") == 0)
      options.targets = targets;
  };
  addRepeated(command, "--device", "D[,D...]",
              "The devices that it is meant for: their number for --split, and "
              "the default for --target",
              use)
      ->delimiter(',');
}

static void addCheckpointOptions(CLI::App &command, CompileOptions &options) {
  auto add = [&](const char *flag, const char *valueName, std::string &value,
                 const char *help) {
    command.add_option(flag, value, help)
        ->type_name(valueName)
        ->group(kCompileGroup);
  };
  add("--quantize", "FORMAT", options.quantize,
      "Convert a checkpoint's weights to int4, int8, mxfp4 or fp8, with an "
      "optional :BLOCK");
  add("--activations", "TYPE", options.activations,
      "What a checkpoint's matmuls take: f32, f16, bf16 or int8");
  add("--cache-type", "TYPE", options.cacheType,
      "What a checkpoint's cache holds: f32, f16, bf16 or fp8");
}

static void addCompileOptions(CLI::App &command, CompileOptions &options) {
  addRepeated(command, "--target", "NAME[,NAME...]",
              "What to generate code for (default: cpu)",
              [&](const Strings &names) { options.targets = names; })
      ->delimiter(',')
      ->group(kCompileGroup);
  command
      .add_option_function<std::string>(
          "--cpu",
          [&](const std::string &name) { options.profiles["cpu"] = name; },
          "The oldest CPU to run on: host (default), x86-64, x86-64-v3, "
          "x86-64-v4, or another of LLVM's names. Of several, the best that "
          "the "
          "machine has is run")
      ->type_name("NAME[,NAME...]")
      ->group(kCompileGroup);
  command
      .add_option_function<std::string>(
          "--vulkan",
          [&](const std::string &text) { options.profiles["vulkan"] = text; },
          "What to assume of the device: all variants (default), portable, "
          "local[:ORDINAL], "
          "or a comma list of features")
      ->type_name("PROFILE")
      ->group(kCompileGroup);
  command
      .add_option_function<std::string>(
          "--hopper",
          [&](const std::string &form) { options.profiles["hopper"] = form; },
          "cubin (default), or ptx to leave ptxas out, which suits the "
          "simulator")
      ->type_name("FORM")
      ->group(kCompileGroup);
  addPairs(command, "--donate", "INPUT=OUTPUT",
           "Let that output take over that input's buffer; each is a name or a "
           "position",
           options.donations)
      ->group(kCompileGroup);
  addRepeated(command, "--free-dim", "NAME",
              "Let the dimensions that an ONNX model calls NAME differ in size",
              [&](const Strings &names) {
                options.freeDimensions = {names.begin(), names.end()};
              })
      ->group(kCompileGroup);

  addCheckpointOptions(command, options);

  Strings names;
  std::string footer = "Optimisations that --disable takes:";
  for (const Optimization &optimization : kOptimizations) {
    names.emplace_back(optimization.name);
    absl::StrAppendFormat(&footer, "\n  %-23s %s", optimization.name,
                          optimization.summary);
  }
  command.footer(footer);
  addRepeated(command, "--disable", "NAME",
              "Turn one optimisation off; results stay right",
              [&](const Strings &disabled) {
                options.disabled = {disabled.begin(), disabled.end()};
              })
      ->delimiter(',')
      ->check(CLI::IsMember(names).description(""))
      ->group(kCompileGroup);
  command
      .add_flag("--check-alignment", options.checkAlignment,
                "Make kernels check every alignment that they rely on")
      ->group(kCompileGroup);
  command
      .add_flag("--tf32", options.allowTf32,
                "Let tensor cores cut f32 factors down to 11 significant bits")
      ->group(kCompileGroup);
  command
      .add_flag("--fp8-sums", options.allowFp8Sums,
                "Let tensor cores multiply fp8 as it is, keeping 14 bits of "
                "partial sums")
      ->group(kCompileGroup);
  command
      .add_flag("--flash-rounding", options.allowFlashRounding,
                "Let attention round its probabilities before it divides them "
                "by their sum, and so read its keys once")
      ->group(kCompileGroup);
  command
      .add_flag("--bf16", options.allowBf16,
                "Let a CPU's matrix instructions round f32 factors to bf16")
      ->group(kCompileGroup);
  command
      .add_option(
          "--invariant-rows", options.invariantRows,
          "On a CPU, give a matmul's row the same bits among any number "
          "of rows up to N")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""))
      ->group(kCompileGroup);
  addChoice(command, "--split", kSplits, options.split,
            "Divide a model among the devices: by layers, or within each "
            "matmul and convolution");
  addChoice(command, "--transfer", kTransferPolicies, options.transfer,
            "Whether a transfer's source or its target executes it (default: "
            "auto)");
  command
      .add_option("--dump", options.dumpDirectory,
                  "Write the IR after each stage, and each kernel's code")
      ->type_name("DIR")
      ->group(kCompileGroup);
}

static void addTuningOption(CLI::App &command, std::string &path) {
  command
      .add_option("--tuning", path,
                  "Configurations for kernels, from `tercet tune`")
      ->type_name("FILE")
      ->group(kCompileGroup);
}

static void addCallOptions(CLI::App &command, WorkloadOptions &options) {
  addPairs(command, "--input", "NAME=FILE",
           "An input, by name or position, from a .npy, .safetensors or ONNX "
           ".pb file",
           options.inputs);
  command
      .add_option("--threads", options.device.threads,
                  "Threads of each CPU device (default: they share the CPUs "
                  "that the process may use)")
      ->type_name("N")
      ->check(CLI::Range(1, DeviceOptions::kMaxThreads).description(""));
  addCompileOptions(command, options.compile);
}

static void addWorkloadOptions(CLI::App &command, WorkloadOptions &options) {
  command
      .add_option("MODEL", options.path,
                  "An artifact (.tct), or a model (.onnx, .mlir, .mlirbc) to "
                  "compile first")
      ->type_name("")
      ->required();
  options.devices = getDrivers().front()->getName();
  command
      .add_option(
          "--device", options.devices,
          "Devices that `tercet devices` lists, for the program's "
          "logical devices in order; D@RANK is in that MPI process (default: " +
              options.devices + ")")
      ->type_name("D[,D...]");
  addCallOptions(command, options);
  command
      .add_option("--trace", options.trace,
                  "Write a call's timeline, which Perfetto opens")
      ->type_name("FILE");
  command.add_flag_callback(
      "--mmap", [&] { options.loading = artifact::Loading::Map; },
      "Map the artifact and do not copy it; nothing may then write to it");

  command.callback([&] {
    if (!options.trace.empty() && isReference(options.devices))
      throw CLI::ValidationError("--trace", "the reference has no queues");
    for (const CLI::Option *option : command.get_options())
      if (option->get_group() == kCompileGroup && option->count() != 0 &&
          !isModel(options.path))
        throw CLI::ValidationError(
            option->get_name(),
            "applies only when compiling a .onnx, .mlir or .mlirbc model");
  });
}

static void addDimensions(CLI::App &command, WorkloadOptions &options) {
  addRepeated(command, "--dim", "NAME=SIZE",
              "The size of a dynamic dimension in generated inputs; ? names "
              "those without a name",
              [&](const Strings &values) {
                for (const std::string &value : values) {
                  size_t mark = value.rfind('=');
                  int64_t size = 0;
                  if (mark == std::string::npos ||
                      !absl::SimpleAtoi(value.substr(mark + 1), &size) ||
                      size < 0)
                    throw CLI::ValidationError(
                        "--dim", "expected NAME=SIZE, got '" + value + "'");
                  options.dimensions[value.substr(0, mark)] = size;
                }
              });
}

static void addBenchOptions(CLI::App &command, BenchOptions &options) {
  constexpr double kMaxSeconds = 86400;
  constexpr int64_t kMaxCalls = 100'000'000;
  CLI::Option *seconds =
      command
          .add_option("--seconds", options.seconds,
                      "How long to keep calling (default: 1)")
          ->type_name("S")
          ->check(CLI::Range(0.0, kMaxSeconds).description(""));
  command.add_option("--calls", options.calls, "Time exactly this many calls")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, kMaxCalls).description(""))
      ->excludes(seconds);
  command.add_flag("--profile", options.profile,
                   "Also show the time in each layer and kernel");
  command
      .add_option("--report", options.report,
                  "Profile, and write that as one page with plots")
      ->type_name("FILE.html");
  command.add_flag("--json", options.json, "Print one JSON object");
}

static void addTuneOptions(CLI::App &command, WorkloadOptions &options,
                           std::string &output) {
  command.add_option("MODEL", options.path, kModelHelp)
      ->type_name("")
      ->required();
  command.add_option("-o,--output", output, "The tuning file to write")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--device", options.devices,
                  "The device to time on (default: " + options.devices + ")")
      ->type_name("D");
  addDimensions(command, options);
  addCallOptions(command, options);
}

static void addCheckOptions(CLI::App &command, WorkloadOptions &workload,
                            CheckOptions &options) {
  command.add_option("MODEL", workload.path, kModelHelp)
      ->type_name("")
      ->required();
  addRepeated(command, "--device", "D",
              "A device to check (default: one of each kind that is available)",
              [&](const Strings &lists) { options.devices = lists; });
  addDimensions(command, workload);
  CLI::Option *layers = command.add_flag_callback(
      "--layers", [&] { options.way = CheckOptions::Way::Layers; },
      "Check each kernel on the inputs that it was given (default for a large "
      "model)");
  CLI::Option *whole =
      command
          .add_flag_callback(
              "--whole", [&] { options.way = CheckOptions::Way::Whole; },
              "Check the outputs against the whole reference (default for a "
              "small model)")
          ->excludes(layers);
  command
      .add_option(
          "--write-case", options.caseDirectory,
          "Check by layer, and write the first wrong one with its inputs")
      ->type_name("DIR")
      ->excludes(whole);
  command
      .add_option_function<std::string>(
          "--against",
          [&](const std::string &) { options.isAgainstOnnxRuntime = true; },
          "Also compare each node's values with that engine's")
      ->type_name("onnxruntime")
      ->check(CLI::IsMember({"onnxruntime"}).description(""));
  CLI::Option *artifact = command
                              .add_option("--artifact", options.artifact,
                                          "Run this artifact of the model")
                              ->type_name("OUT.tct");
  addCallOptions(command, workload);
  command.callback([&, artifact] {
    if (!options.caseDirectory.empty())
      options.way = CheckOptions::Way::Layers;
    // With an artifact, four options say what the reference is to allow for. A
    // check by layer needs them all, to form the same kernels.
    for (const CLI::Option *option : command.get_options())
      if (artifact->count() != 0 && options.way != CheckOptions::Way::Layers &&
          option->get_group() == kCompileGroup && option->count() != 0 &&
          !option->check_name("--tf32") && !option->check_name("--fp8-sums") &&
          !option->check_name("--flash-rounding") &&
          !option->check_name("--bf16"))
        throw CLI::ExcludesError("--artifact", option->get_name());
  });
}

/// Starts the ledger, which keeps a command from writing over what it reads.
static absl::Status noteFiles(const std::string &path,
                              const WorkloadOptions &workload,
                              const std::string &artifact,
                              const std::string &report) {
  os::keepLedger();
  for (const std::string &file : {path, workload.path, artifact})
    if (!file.empty())
      ABSL_RETURN_IF_ERROR(
          os::noteRead(file, isModel(file) ? "the model" : "the artifact"));
  for (const auto &[name, file] : workload.inputs)
    ABSL_RETURN_IF_ERROR(os::noteRead(file, "the input"));
  for (const std::string &file : {workload.trace, report})
    if (!file.empty())
      ABSL_RETURN_IF_ERROR(os::AtomicFile::resolve(file).status());
  return absl::OkStatus();
}

/// Returns only if it fails.
static absl::Status becomeReference(char **argv) {
  std::string program = findHelperProgram();
  execv(program.c_str(), argv);
  return absl::ErrnoToStatus(errno,
                             "cannot start the reference '" + program + "'");
}

/// `bazel run` starts a program among its runfiles, not where the user is.
static void returnToUsersDirectory() {
  const char *directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory &&
      fs::current_path().parent_path().filename() == "tercet.runfiles")
    fs::current_path(directory);
}

static ExitStatus runCommandLine(int argc, char **argv,
                                 const ReferenceCommands *reference) {
  CLI::App app("Compiles a tensor program once and runs it at any shape.",
               "tercet");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("tercet ") + kVersion,
                       "Print the version and exit");
  app.footer(
      "Exit status: 0 done, 1 refused, failed or disagreed, 2 wrong usage,\n"
      "3 nothing was seen to be wrong, but something was not decided.\n"
      "`tercet COMMAND --help` describes a command.");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->column_width(28);
  app.get_formatter()->right_column_width(52);
  auto addCommand = [&](const char *name, const char *help) -> CLI::App & {
    return *app.add_subcommand(name, help)->footer("");
  };

  std::string path, output;
  CompileOptions compileOptions;
  CLI::App &compileCommand =
      addCommand("compile", "Compile a model into an artifact");
  compileCommand.add_option("MODEL", path, kModelHelp)
      ->type_name("")
      ->required();
  compileCommand.add_option("-o,--output", output, "The artifact to write")
      ->type_name("OUT.tct")
      ->required();
  addIntendedDevices(compileCommand, compileOptions);
  addCompileOptions(compileCommand, compileOptions);
  // For the Python package, whose `save` must spare these files too.
  std::string readList;
  compileCommand.add_option("--list-read-files", readList)->group("");

  WorkloadOptions workload;
  CLI::App &runCommand = addCommand("run", "Run a model on tensor files");
  addWorkloadOptions(runCommand, workload);
  runCommand
      .add_option("--output-dir", output,
                  "Gets 0.npy, 1.npy, ... in the order of the results "
                  "(.safetensors for a type that NumPy lacks)")
      ->type_name("DIR")
      ->required();

  BenchOptions benchOptions;
  CLI::App &benchCommand = addCommand("bench", "Time warm calls of a model");
  addWorkloadOptions(benchCommand, workload);
  addDimensions(benchCommand, workload);
  addBenchOptions(benchCommand, benchOptions);

  CheckOptions checkOptions;
  CLI::App &checkCommand =
      addCommand("check", "Compare devices with the reference interpreter");
  addCheckOptions(checkCommand, workload, checkOptions);

  CLI::App &tuneCommand = addCommand(
      "tune", "Time other configurations of a model's kernels, for --tuning");
  addTuneOptions(tuneCommand, workload, output);

  std::string tuning;
  for (CLI::App *command :
       {&compileCommand, &runCommand, &benchCommand, &checkCommand})
    addTuningOption(*command, tuning);

  bool json = false;
  CLI::App &inspectCommand = addCommand(
      "inspect", "Show an artifact's signature, targets and kernels");
  inspectCommand.add_option("ARTIFACT", path, "A .tct file")
      ->type_name("")
      ->required();
  inspectCommand.add_flag("--json", json, "Print one JSON object");

  addCommand("devices", "List the devices of this machine");

  // The Python package's `tercet` runs these itself.
  for (auto [name, help] :
       {std::pair("chat", "Chat with a language model"),
        {"serve", "Serve a language model, with OpenAI's API"}})
    addCommand(name, help).prefix_command()->callback([name] {
      throw CLI::ValidationError(
          name, "it is in the Python package: pip install 'tercet[llm]'");
    });

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A command");
    benchOptions.profile |= !benchOptions.report.empty();
    if (!benchOptions.report.empty() && isReference(workload.devices))
      throw CLI::ValidationError("--report", "the reference has no kernels");
    if (tuneCommand && isReference(workload.devices))
      throw CLI::ValidationError("--device", "the reference has no kernels");
  } catch (const CLI::CallForVersion &) {
    return conclude(print(app.version() + "\n"));
  } catch (const CLI::Success &) {
    return conclude(print(app.help()));
  } catch (const CLI::ParseError &error) {
    std::vector<CLI::App *> chosen = app.get_subcommands();
    printError(
        absl::StrFormat("%s\nSee `tercet %s--help`.", error.what(),
                        chosen.empty() ? "" : chosen[0]->get_name() + " "));
    return kWrongUsage;
  }

  absl::Status status =
      noteFiles(path, workload, checkOptions.artifact, benchOptions.report);
  if (status.ok() && !tuning.empty())
    status = readTuningFile(
        tuning, (compileCommand ? compileOptions : workload.compile).tuning);
  if (!status.ok())
    return conclude(status);
  if (checkCommand || isReference(workload.devices))
    status = !reference     ? becomeReference(argv)
             : checkCommand ? reference->check(workload, checkOptions)
             : runCommand   ? reference->run(workload, output)
                            : reference->bench(workload, benchOptions);
  else
    status = compileCommand   ? compileToFile(path, output, compileOptions)
             : runCommand     ? run(workload, output)
             : benchCommand   ? bench(workload, benchOptions)
             : tuneCommand    ? tune(workload, output)
             : inspectCommand ? inspect(path, json)
                              : listDevices();
  if (status.ok() && !readList.empty())
    status = os::AtomicFile::write(readList, listReadFiles());
  return wasReported(status) ? kFailure : conclude(status);
}

int runProgram(int argc, char **argv, const ReferenceCommands *reference) {
  try {
    handleSignals();
    returnToUsersDirectory();
    return runCommandLine(argc, argv, reference);
  } catch (const std::bad_alloc &) {
    printError("out of memory");
  } catch (const std::exception &exception) {
    printError(exception.what());
  }
  return kFailure;
}

} // namespace tercet::cli
