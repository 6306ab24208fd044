// tercet._native: programs and sessions. `tercet/_native.pyi` has the types.

#include "backends/drivers/Drivers.h"
#include "build/Version.h"
#include "python/native/Errors.h"
#include "python/native/Threads.h"
#include "python/native/Value.h"
#include "runtime/Session.h"
#include "runtime/Worker.h"
#include "runtime/device/DeviceList.h"
#include "runtime/device/Interop.h"
#include "runtime/os/AtomicFile.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <set>

namespace tercet::python {
namespace nb = nanobind;

namespace {

/// A model's names need not be UTF-8.
nb::object decode(const std::string &text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::list describe(std::span<const Signature::Parameter> parameters) {
  nb::list described;
  for (const Signature::Parameter &parameter : parameters) {
    nb::list shape;
    for (const auto &[size, name] : parameter.shape)
      shape.append(size || name.empty() ? nb::cast(size) : decode(name));
    described.append(nb::make_tuple(decode(parameter.name),
                                    parameter.type->name, nb::tuple(shape),
                                    parameter.donatedTo));
  }
  return described;
}

struct LoadedProgram {
  LoadedProgram(const nb::bytes &path, bool isMapped, bool isForRanks) {
    std::string text(path.c_str(), path.size());
    ReleasedGil released;
    program = valueOrRaise(
        Program::load(text, isForRanks ? artifact::Loading::MapShare
                            : isMapped ? artifact::Loading::Map
                                       : artifact::Loading::Copy));
  }

  void save(const nb::bytes &path) const {
    std::string text(path.c_str(), path.size());
    std::span<const char> bytes = program->artifact.file.getBytes();
    ReleasedGil released;
    raiseUnlessOk(os::AtomicFile::write(text, {bytes.data(), bytes.size()}));
  }

  std::shared_ptr<const Program> program;
};

class OpenSession {
public:
  OpenSession(const LoadedProgram &loaded, const std::string &devices,
              int threads) {
    ReleasedGil released;
    session = valueOrRaise(Session::create(
        loaded.program, valueOrRaise(findDevices(devices, getDrivers())),
        {.threads = threads}));
  }

  std::vector<std::string> describeDevices() const {
    std::vector<std::string> descriptions(
        session->getProgram().artifact.contents.countDevices());
    for (size_t i = 0; i < descriptions.size(); ++i)
      descriptions[i] = session->getDevice(i)->describe() +
                        (session->usesNetwork() ? ", with NCCL" : "");
    return descriptions;
  }

  Handle put(const Handle &handle, size_t position) const {
    return {copyToInputDevice(handle.get(), position)};
  }

  /// DLPack's place and stream of the input's device, if it can borrow.
  std::optional<std::pair<std::pair<int, int>, intptr_t>>
  findGpu(size_t position) const {
    if (const Interop *interop = getInputDevice(position)->getInterop())
      return std::pair(interop->getPlace(), interop->getStream());
    return std::nullopt;
  }

  Handle borrow(nb::handle capsule, bool isWritable, size_t position) const {
    return borrowOnGpu(capsule, isWritable, getInputDevice(position));
  }

  /// A handle that is null is a missing input.
  std::vector<Handle> call(const std::vector<Handle *> &handles,
                           Profile *profile, bool isMainThread) {
    std::vector<std::shared_ptr<Value>> given(handles.size());
    for (size_t i = 0; i < handles.size(); ++i)
      given[i] = handles[i] ? handles[i]->get() : nullptr;
    raiseUnlessOk(session->getProgram().signature.check(getTensors(given)));

    // Once the GIL is released, no other thread may reach what is overwritten.
    std::vector<bool> isShared(given.size());
    for (size_t i = 0; i < given.size(); ++i)
      isShared[i] = given[i].use_count() > 2 || !given[i]->isWritable;
    for (size_t i = 0; i < given.size(); ++i)
      if (getInputs()[i].donatedTo)
        handles[i]->value.reset();
    try {
      std::vector<std::shared_ptr<Value>> inputs = given;
      for (size_t i = 0; i < given.size(); ++i)
        if (getInputs()[i].donatedTo && isShared[i])
          inputs[i] = copyToInputDevice(given[i], i);
      return run(inputs, profile, isMainThread);
    } catch (...) {
      for (size_t i = 0; i < given.size(); ++i)
        if (getInputs()[i].donatedTo)
          handles[i]->value = given[i];
      throw;
    }
  }

private:
  std::span<const Signature::Parameter> getInputs() const {
    return session->getProgram().signature.getInputs();
  }

  const std::shared_ptr<Device> &getInputDevice(size_t position) const {
    if (position >= getInputs().size())
      throw nb::index_error();
    return session->getInputDevice(position);
  }

  static std::vector<Tensor *>
  getTensors(const std::vector<std::shared_ptr<Value>> &values) {
    std::vector<Tensor *> tensors(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      tensors[i] = values[i] ? &values[i]->tensor : nullptr;
    return tensors;
  }

  std::shared_ptr<Value> copyToInputDevice(const std::shared_ptr<Value> &value,
                                           size_t position) const {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a share.
    std::shared_ptr<Value> source = value;
    if (position >= getInputs().size())
      throw nb::index_error();
    ReleasedGil released;
    return std::make_shared<Value>(
        valueOrRaise(session->put(position, source->tensor)));
  }

  std::vector<Handle> run(const std::vector<std::shared_ptr<Value>> &inputs,
                          Profile *profile, bool isMainThread) {
    std::vector<std::shared_ptr<Value>> outputs(
        session->getProgram().signature.getOutputs().size());
    std::ranges::generate(outputs, [] { return std::make_shared<Value>(); });
    bool isRepeatable =
        std::ranges::none_of(getInputs(), [](const auto &input) {
          return input.donatedTo.has_value();
        });
    std::set<Device *> lendersDevices;
    for (size_t i = 0; i < inputs.size(); ++i)
      if (!inputs[i]->lenders.empty() && !inputs[i]->tensor.isOnHost())
        lendersDevices.insert(getInputDevice(i).get());
    raiseUnlessOk(callInterruptibly(
        isMainThread, isRepeatable, [&](const os::Cancellation &cancellation) {
          if (profile)
            *profile = {};
          absl::Status status =
              session->call(getTensors(inputs), getTensors(outputs), profile,
                            nullptr, &cancellation);
          // Once this returns, their libraries may write or reuse the memory.
          for (Device *device : lendersDevices)
            status.Update(device->synchronize());
          return status;
        }));
    // Any output may go on borrowing what a donated input borrowed.
    std::vector<Handle> handles;
    for (const std::shared_ptr<Value> &output : outputs) {
      if (output->tensor.isBorrowed())
        for (const std::shared_ptr<Value> &input : inputs)
          for (const ForeignArray &lender : input->lenders)
            if (lender.data() == output->tensor.getContents().address)
              output->lenders.push_back(lender);
      handles.push_back({output});
    }
    return handles;
  }

  std::unique_ptr<Session> session;
};

int join(const std::string &list) {
  ReleasedGil released;
  return valueOrRaise(joinRanks(valueOrRaise(findDevices(list, getDrivers()))));
}

bool serve(const LoadedProgram &loaded, const std::string &list) {
  ReleasedGil released;
  return valueOrRaise(serveRankZero(
      loaded.program, valueOrRaise(findDevices(list, getDrivers())),
      getDrivers()));
}

void defineProgram(nb::module_ &module) {
  nb::class_<LoadedProgram>(module, "Program")
      .def(nb::init<const nb::bytes &, bool, bool>())
      .def("save", &LoadedProgram::save)
      .def_prop_ro("inputs",
                   [](const LoadedProgram &self) {
                     return describe(self.program->signature.getInputs());
                   })
      .def_prop_ro("outputs",
                   [](const LoadedProgram &self) {
                     return describe(self.program->signature.getOutputs());
                   })
      .def("find_input", [](const LoadedProgram &self, const nb::bytes &name) {
        return valueOrRaise(
            self.program->signature.findInput({name.c_str(), name.size()}));
      });
}

void defineSession(nb::module_ &module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def_ro("copied_bytes", &Profile::copiedBytes)
      .def_ro("transferred_bytes", &Profile::transferredBytes)
      .def_ro("peak_bytes", &Profile::peakBytes);
  nb::class_<OpenSession>(module, "Session")
      .def(nb::init<const LoadedProgram &, const std::string &, int>())
      .def("describe_devices", &OpenSession::describeDevices)
      .def("find_gpu", &OpenSession::findGpu)
      .def("borrow", &OpenSession::borrow)
      .def("put", &OpenSession::put)
      .def("call", &OpenSession::call, nb::arg(), nb::arg().none(), nb::arg());
}

} // namespace
} // namespace tercet::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_native, module) {
  using namespace tercet::python;
  // Objects that live until the interpreter ends are no leak of ours.
  nb::set_leak_warnings(false);
  nb::exception<Error>(module, "Error", PyExc_RuntimeError).attr("__module__") =
      "tercet";
  module.attr("__version__") = tercet::kVersion;
  cancelCallsAtExit();
  module.def("join", join).def("serve", serve);
  defineHandle(module);
  defineProgram(module);
  defineSession(module);
}
