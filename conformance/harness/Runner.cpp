#include "conformance/harness/Runner.h"

#include "backends/Backends.h"
#include "backends/drivers/Drivers.h"
#include "compiler/Compile.h"
#include "conformance/harness/DelayingDriver.h"
#include "conformance/harness/GuardedBuffer.h"
#include "runtime/Session.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/raw_ostream.h"

#include <algorithm>
#include <list>
#include <random>

namespace tercet::conformance {
namespace {

using Result = absl::StatusOr<std::vector<Data>>;

/// A file that lasts as long as this does.
class TemporaryFile {
public:
  TemporaryFile(const std::filesystem::path &like, std::string_view contents) {
    int descriptor = -1;
    if (std::error_code error = llvm::sys::fs::createTemporaryFile(
            like.stem().string(), like.extension().string().substr(1),
            descriptor, path))
      llvm::reportFatalUsageError("cannot make a temporary file: " +
                                  llvm::Twine(error.message()));
    remover.setFile(path);
    llvm::raw_fd_ostream(descriptor, /*shouldClose=*/true) << contents;
  }

  std::string getPath() const { return std::string(path); }

private:
  llvm::SmallString<128> path;
  llvm::FileRemover remover;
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
      : test(test), source(test.programName, test.program),
        random(test.schedule) {}

  Outcome run(std::span<const DeviceId> devices) {
    if (!compileFor(devices))
      return outcome;
    absl::StatusOr<reference::Model> model =
        reference::Model::load(source.getPath(), test.options);
    if (!model.ok()) {
      fail("the reference refuses it", model.status().message());
      return outcome;
    }
    for (size_t number = 0; number < test.calls.size(); ++number) {
      const Call &call = test.calls[number];
      Tensors inputs = lendInputs(call);
      check::Expectation expectation(*model, inputs.addresses);
      place = absl::StrCat("call ", number, ": ");
      if (call.error)
        expectError(expectation.getEvaluation().status, {});
      else if (!call.outputs.empty())
        judge(expectation, call.outputs, "the reference differs from the case");
      for (const Binding &binding : chooseBindings(devices)) {
        place = absl::StrCat("call ", number, " on ",
                             absl::StrJoin(binding, ",",
                                           [](std::string *out, DeviceId id) {
                                             *out += id.driver->getName();
                                           }),
                             ": ");
        if (!outcome.fault)
          check(call, binding, expectation);
      }
      if (outcome.fault)
        break;
    }
    return outcome;
  }

private:
  /// A device for each logical one.
  using Binding = std::vector<DeviceId>;

  std::vector<Binding> chooseBindings(std::span<const DeviceId> devices) {
    size_t count = program->artifact.contents.countDevices();
    std::vector<Binding> bindings;
    for (DeviceId device : count == 1 ? devices : devices.first(1))
      bindings.emplace_back(count, device);
    if (count > 1 && devices.size() > 1)
      for (DeviceId &device : bindings.emplace_back(count))
        device = devices[random() % devices.size()];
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

  /// Whether there is a program to call.
  bool compileFor(std::span<const DeviceId> devices) {
    CompileOptions options = test.options;
    options.checkAlignment = true;
    options.targets.clear();
    for (DeviceId device : devices)
      if (!llvm::is_contained(options.targets, device.driver->getTarget()))
        options.targets.emplace_back(device.driver->getTarget());
    TemporaryFile artifact("program.tct", {});
    absl::Status status =
        compile(source.getPath(), artifact.getPath(), options, getBackends());
    if (test.error) {
      expectError(status, *test.error);
      return false;
    }
    auto loaded = status.ok() ? Program::load(artifact.getPath()) : status;
    if (!loaded.ok()) {
      fail("does not compile", loaded.status().message());
      return false;
    }
    program = *loaded;
    outcome.kernelNames = program->artifact.contents.kernelNames;
    if (program->artifact.contents.countDevices() > 1)
      outcome.paths.emplace_back("several devices");
    for (const auto &executable : program->artifact.contents.executables)
      for (const std::string &path : executable.paths)
        outcome.paths.push_back(executable.target + " " + path);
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
        outputs.size() != program->signature.getOutputs().size()) {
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

  void check(const Call &call, const Binding &binding,
             const check::Expectation &expectation) {
    Result result = invoke(call, binding, call.threads);
    if (call.error)
      expectError(result.status(), *call.error);
    bool shouldSucceed = expectation.getEvaluation().status.ok();
    for (const check::Finding &finding : judge(expectation, result,
                                               !result.ok()    ? "fails"
                                               : shouldSucceed ? "wrong value"
                                                               : "no error"))
      outcome.verdicts.push_back(finding.verdict);
    if (call.threads > 1 && !outcome.fault &&
        !isIdentical(result, invoke(call, binding, 1)))
      fail("depends on threads", absl::StrCat(call.threads, " differ from 1"));
  }

  Result invoke(const Call &call, Binding binding, int threads) {
    std::list<DelayingDriver> drivers;
    if (binding.size() > 1)
      for (DeviceId &device : binding)
        device.driver = &drivers.emplace_back(*device.driver, random());
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                          Session::create(program, binding, {threads}));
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
  TemporaryFile source;
  std::mt19937_64 random;
  std::shared_ptr<const Program> program;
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
  return chosen ? *devices : findDistinctDevices(getDrivers());
}

Outcome run(const Case &test, std::span<const DeviceId> devices) {
  return Runner(test).run(devices);
}

absl::Status recordExpectations(Case &test) {
  TemporaryFile source(test.programName, test.program);
  ABSL_ASSIGN_OR_RETURN(reference::Model model,
                        reference::Model::load(source.getPath(), test.options));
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
