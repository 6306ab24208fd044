#include "conformance/harness/Runner.h"

#include "backends/Backends.h"
#include "backends/drivers/Drivers.h"
#include "compiler/Compile.h"
#include "conformance/harness/DelayingDriver.h"
#include "conformance/harness/GuardedBuffer.h"
#include "conformance/harness/Lowered.h"
#include "runtime/Session.h"
#include "runtime/Worker.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FileSystem.h"

#include <algorithm>
#include <fstream>
#include <list>
#include <random>

namespace tercet::conformance {
namespace {

using Result = absl::StatusOr<std::vector<Data>>;

/// Holds the case's program for as long as this lasts. The file keeps its name,
/// which is in the key of a kernel that checks its alignments.
class Folder {
public:
  explicit Folder(const Case &test) {
    if (std::error_code error =
            llvm::sys::fs::createUniqueDirectory("tercet-case", path))
      llvm::reportFatalUsageError("cannot make a temporary folder: " +
                                  llvm::Twine(error.message()));
    program = getPath(test.programName);
    std::ofstream(program, std::ios::binary) << test.program;
  }
  Folder(const Folder &) = delete;
  ~Folder() { (void)llvm::sys::fs::remove_directories(path); }

  std::string getPath(const std::filesystem::path &name) const {
    return std::string(path) / name.filename();
  }

  std::string program;

private:
  llvm::SmallString<128> path;
};

/// Tensors, as calls take them.
struct Tensors {
  void add(Tensor tensor) {
    addresses.push_back(&owned.emplace_back(std::move(tensor)));
  }

  std::list<Tensor> owned;
  std::vector<Tensor *> addresses;
};

Tensors lendInputs(const Call &call) {
  Tensors tensors;
  for (const Input &input : call.inputs)
    tensors.add(input.data.lend());
  return tensors;
}

Result copyAll(const auto &tensors) {
  std::vector<Data> all;
  for (const Tensor &tensor : tensors) {
    ABSL_ASSIGN_OR_RETURN(all.emplace_back(), Data::copy(tensor));
  }
  return all;
}

/// Which of two NaNs an instruction passes on depends on their order in it.
bool isSameButForNaNs(const Data &x, const Data &y) {
  if (x.bytes == y.bytes || x.shape != y.shape)
    return x.shape == y.shape;
  auto left = reference::Array::borrow(x.lend());
  auto right = reference::Array::borrow(y.lend());
  return llvm::all_of(llvm::seq(left.getCount()), [&](int64_t offset) {
    reference::Scalar p = left.get(offset), q = right.get(offset);
    return (std::isnan(p.real) && std::isnan(q.real)) ||
           p.getBits(left.getType()) == q.getBits(left.getType());
  });
}

bool isIdentical(const Result &x, const Result &y) {
  if (!x.ok() || !y.ok())
    return x.ok() == y.ok();
  return std::ranges::equal(*x, *y, isSameButForNaNs);
}

class Runner {
public:
  explicit Runner(const Case &test)
      : test(test), folder(test), random(test.schedule) {}

  Outcome run(std::span<const DeviceId> devices) {
    if (!compileApart(devices) || !loadReference())
      return outcome;
    std::vector<Binding> bindings = chooseBindings(devices);
    forCalls([&](size_t number, const check::Expectation &expectation) {
      for (const Binding &binding : bindings) {
        place = absl::StrCat("call ", number, " on ", describe(binding), ": ");
        if (!outcome.fault)
          check(test.calls[number], binding, expectation);
      }
    });
    return outcome;
  }

  Outcome interpret() {
    if (!loadReference())
      return outcome;
    auto runs = interpretLowered(folder.program, test, model->getSignature());
    if (!runs.ok()) {
      fail("does not compile", runs.status().message());
      return outcome;
    }
    forCalls([&](size_t number, const check::Expectation &expectation) {
      for (const LoweredRun &run : *runs) {
        place = absl::StrCat("call ", number, " of ", run.form, ": ");
        record(expectation, run.results[number]);
      }
    });
    return outcome;
  }

private:
  /// A device for each logical one.
  using Binding = std::vector<DeviceId>;

  /// A session, and the drivers that must outlive it.
  struct Opened {
    std::list<DelayingDriver> drivers;
    std::unique_ptr<Session> session;
  };

  static std::string describe(const Binding &binding) {
    return absl::StrJoin(binding, ",", [](std::string *out, DeviceId id) {
      *out += id.driver->getName();
    });
  }

  bool loadReference() {
    model = reference::Model::load(folder.program, test.options);
    if (!model.ok())
      fail("the reference refuses it", model.status().message());
    return model.ok();
  }

  void forCalls(
      absl::FunctionRef<void(size_t, const check::Expectation &)> checkCall) {
    for (size_t number = 0; number < test.calls.size() && !outcome.fault;
         ++number) {
      const Call &call = test.calls[number];
      Tensors inputs = lendInputs(call);
      check::Expectation expectation(*model, inputs.addresses);
      place = absl::StrCat("call ", number, ": ");
      if (call.error)
        expectError(expectation.getEvaluation().status, {});
      else if (!call.outputs.empty())
        judge(expectation, call.outputs, "the reference differs from the case");
      checkCall(number, expectation);
    }
  }

  std::vector<Binding> chooseBindings(std::span<const DeviceId> devices) {
    size_t count = program->artifact.contents.countDevices();
    std::vector<Binding> bindings;
    for (DeviceId device : count == 1 ? devices : devices.first(1))
      bindings.emplace_back(count, device);
    if (count > 1 && devices.size() > 1)
      for (DeviceId &device : bindings.emplace_back(count))
        device = devices[random() % devices.size()];
    // GPUs that are all distinct have a network.
    auto hopper = llvm::find_if(devices, [](DeviceId id) {
      return id.driver->getTarget() == "hopper";
    });
    if (count == 1 || hopper == devices.end() ||
        count > hopper->driver->listDevices()
                    .value_or(std::vector<std::string>())
                    .size())
      return bindings;
    outcome.paths.emplace_back("network");
    size_t ordinal = 0;
    for (DeviceId &device : bindings.emplace_back(count))
      device = {hopper->driver, ordinal++,
                devices[random() % devices.size()].rank};
    return bindings;
  }

  void fail(std::string kind, std::string_view detail) {
    if (!outcome.fault)
      outcome.fault = {std::move(kind), absl::StrCat(place, detail)};
  }

  void expectError(const absl::Status &status, std::string_view part) {
    if (status.ok())
      fail("no error", "it should have failed");
    else if (!absl::StrContains(status.message(), part))
      fail("wrong error", status.message());
  }

  /// Whether there are programs to call. An artifact for GPUs alone may have
  /// other kernels, so the CPU gets its own, unless a call is to use both.
  bool compileApart(std::span<const DeviceId> devices) {
    std::vector<DeviceId> cpus, gpus;
    for (DeviceId device : devices)
      (device.driver->getTarget() == "cpu" ? cpus : gpus).push_back(device);
    if (cpus.empty() || gpus.empty() || test.options.split != Split::None)
      return compileFor(devices);
    return compileFor(gpus) &&
           compileFor(program->artifact.contents.countDevices() > 1 ? devices
                                                                    : cpus);
  }

  bool compileFor(std::span<const DeviceId> devices) {
    CompileOptions options = test.options;
    options.checkAlignment = true;
    options.targets.clear();
    for (DeviceId device : devices)
      if (!llvm::is_contained(options.targets, device.driver->getTarget()))
        options.targets.emplace_back(device.driver->getTarget());
    std::string artifact = folder.getPath("program.tct");
    absl::Status status =
        compile(folder.program, artifact, options, getBackends());
    if (test.error) {
      expectError(status, *test.error);
      return false;
    }
    auto loaded = status.ok() ? Program::load(artifact) : status;
    if (!loaded.ok()) {
      fail("does not compile", loaded.status().message());
      return false;
    }
    program = *loaded;
    for (const std::string &target : options.targets)
      programs[target] = program;
    llvm::append_range(outcome.kernelNames,
                       program->artifact.contents.kernelNames);
    if (program->artifact.contents.countDevices() > 1)
      outcome.paths.emplace_back("several devices");
    if (program->signature.hasShards())
      outcome.paths.emplace_back("shards");
    for (const artifact::Transfer &each : program->artifact.contents.transfers)
      if (!each.collective.empty())
        outcome.paths.push_back(each.collective);
    for (const auto &executable : program->artifact.contents.executables) {
      for (const std::string &path : executable.paths)
        outcome.paths.push_back(executable.target + " " + path);
      for (const std::string &configuration : executable.configurations)
        for (llvm::StringRef setting : llvm::split(configuration, ' '))
          if (llvm::any_of(setting.split('=').second.take_front(),
                           llvm::isAlpha))
            outcome.paths.push_back(executable.target + " " + setting.str());
    }
    return true;
  }

  std::vector<check::Finding> judge(const check::Expectation &expectation,
                                    const Result &result,
                                    const std::string &kind) {
    std::vector<Tensor> outputs;
    if (result.ok())
      for (const Data &output : *result)
        outputs.push_back(output.lend());
    if (result.ok() &&
        outputs.size() != model->getSignature().getOutputs().size()) {
      fail(kind, "the number of outputs is wrong");
      return {};
    }
    std::vector<check::Finding> findings =
        expectation.judge(result.status(), outputs);
    for (size_t i = 0; i < findings.size(); ++i)
      if (findings[i].verdict == check::Verdict::Mismatch)
        fail(kind, findings[i].isOfOutput
                       ? absl::StrCat("output ", i, " ", findings[i].detail)
                       : findings[i].detail);
    return findings;
  }

  void record(const check::Expectation &expectation, const Result &result) {
    bool shouldSucceed = expectation.getEvaluation().status.ok();
    for (const check::Finding &finding : judge(expectation, result,
                                               !result.ok()    ? "fails"
                                               : shouldSucceed ? "wrong value"
                                                               : "no error"))
      outcome.verdicts.push_back(finding.verdict);
  }

  void check(const Call &call, const Binding &binding,
             const check::Expectation &expectation) {
    Result result = invoke(call, binding, call.threads);
    if (call.error)
      expectError(result.status(), *call.error);
    record(expectation, result);
    if (outcome.fault || call.threads == 1)
      return;
    // A GPU has no use for the count of threads, so one repeat is enough there.
    bool isCpu = llvm::all_of(
        binding, [](DeviceId id) { return id.driver->getTarget() == "cpu"; });
    if (isCpu && !isIdentical(result, invoke(call, binding, 1)))
      fail("depends on threads", absl::StrCat(call.threads, " differ from 1"));
    if (!isCpu && &call == &test.calls.back() &&
        !isIdentical(result, invoke(call, binding, call.threads)))
      fail("does not repeat", "the same call gave other bits");
  }

  /// A session serves every call, as a user's does.
  absl::StatusOr<Session *> open(const Binding &binding, int threads) {
    Opened &opened = sessions[{&binding, threads}];
    if (!opened.session) {
      Binding devices = binding;
      // A delay would hide a network, whose GPUs are in order of their
      // ordinals.
      if (devices.size() > 1 && devices.back().ordinal + 1 != devices.size())
        for (DeviceId &device : devices)
          device.driver =
              &opened.drivers.emplace_back(*device.driver, random());
      ABSL_ASSIGN_OR_RETURN(
          opened.session,
          Session::create(programs.find(binding[0].driver->getTarget())->second,
                          devices, {threads}));
    }
    return opened.session.get();
  }

  Result invoke(const Call &call, const Binding &binding, int threads) {
    ABSL_ASSIGN_OR_RETURN(Session * session, open(binding, threads));
    std::vector<std::shared_ptr<GuardedBuffer>> buffers;
    Tensors inputs;
    for (const Input &input : call.inputs) {
      buffers.push_back(input.alias
                            ? buffers[*input.alias]
                            : std::make_shared<GuardedBuffer>(
                                  input.data.bytes, input.misalignment));
      inputs.add(input.data.lend(buffers.back()->getBytes().data()));
    }
    Tensors outputs;
    for (size_t i = 0; i < program->signature.getOutputs().size(); ++i)
      outputs.add({});
    absl::Status status = session->call(inputs.addresses, outputs.addresses);

    auto parameters = program->signature.getInputs();
    for (size_t i = 0; i < std::min(buffers.size(), parameters.size()); ++i) {
      if (!buffers[i]->areSurroundingsIntact())
        fail("writes outside a buffer", absl::StrCat("around input ", i));
      if (!parameters[i].donatedTo &&
          !std::ranges::equal(buffers[i]->getBytes(),
                              call.inputs[i].data.bytes))
        fail("changes an input", absl::StrCat("input ", i));
    }
    ABSL_RETURN_IF_ERROR(status);
    return copyAll(outputs.owned);
  }

  const Case &test;
  Folder folder;
  std::mt19937_64 random;
  absl::StatusOr<reference::Model> model;
  /// The last that was compiled, and the one for each target.
  std::shared_ptr<const Program> program;
  std::map<std::string, std::shared_ptr<const Program>, std::less<>> programs;
  std::map<std::pair<const Binding *, int>, Opened> sessions;
  /// What the detail of a fault starts with.
  std::string place;
  Outcome outcome;
};

} // namespace

std::vector<DeviceId> listDevices() {
  // So that small problems take the paths of those that fill a GPU.
  setenv("TERCET_SIM_MULTIPROCESSORS", "4", /*replace=*/0);
  const char *chosen = std::getenv("TERCET_TEST_DEVICES");
  auto devices =
      findDevices(chosen ? chosen : "cpu,vulkan,hopper-sim", getDrivers());
  if (!devices.ok())
    llvm::reportFatalUsageError(llvm::StringRef(devices.status().message()));
  if (absl::StatusOr<bool> hasServed =
          serveRankZero(nullptr, *devices, getDrivers());
      hasServed.value_or(false))
    std::exit(0);
  return chosen ? *devices : findDistinctDevices(getDrivers());
}

Outcome run(const Case &test, std::span<const DeviceId> devices) {
  return Runner(test).run(devices);
}

Outcome interpret(const Case &test) { return Runner(test).interpret(); }

absl::Status recordExpectations(Case &test) {
  Folder folder(test);
  ABSL_ASSIGN_OR_RETURN(reference::Model model,
                        reference::Model::load(folder.program, test.options));
  for (Call &call : test.calls) {
    Tensors inputs = lendInputs(call);
    reference::Evaluation evaluation =
        model.evaluate(inputs.addresses, reference::Latitude::kIgnore);
    if (!evaluation.status.ok()) {
      call.error = "";
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(
        call.outputs, copyAll(evaluation.lendOutputs(model.getSignature())));
  }
  return absl::OkStatus();
}

} // namespace tercet::conformance
