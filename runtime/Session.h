#ifndef TERCET_RUNTIME_SESSION_H
#define TERCET_RUNTIME_SESSION_H

#include "runtime/Binding.h"
#include "runtime/Profile.h"
#include "runtime/Program.h"
#include "runtime/Transport.h"
#include "runtime/abi/HostAbi.h"
#include "runtime/os/Cancellation.h"
#include "runtime/os/Fork.h"
#include "runtime/os/SharedObject.h"

#include <memory>
#include <mutex>
#include <vector>

namespace tercet {
namespace ranks {
class Exchange;
class Job;
} // namespace ranks
class Leader;

/// A program bound to devices. Any number of threads may call it at once.
class Session {
public:
  /// `devices` stand for the program's logical devices 0, 1, ..., and those
  /// past the last that it has stay closed. A list of one stands for them all.
  /// If any has a rank, this must be rank 0, and the others serve (Worker.h).
  static absl::StatusOr<std::unique_ptr<Session>>
  create(std::shared_ptr<const Program> program,
         std::span<const DeviceId> devices, const DeviceOptions &options,
         std::shared_ptr<Transport> transport = createLocalTransport());

  ~Session();

  const Program &getProgram() const { return *program; }

  const std::shared_ptr<Device> &getDevice(size_t logicalDevice) const {
    return bindings[logicalDevice]->device;
  }

  /// The variant of the program's code that a device runs.
  const artifact::Executable &getExecutable(size_t logicalDevice) const {
    return *bindings[logicalDevice]->executable;
  }

  /// Where an input has to be for a call not to copy it.
  const std::shared_ptr<Device> &getInputDevice(size_t position) const {
    return getDevice(program->signature.getInputs()[position].device);
  }

  /// Runs the program and replaces what `outputs` hold, which may be inputs
  /// too. Success leaves donated inputs with no value. After a failure they
  /// have theirs, with any updates that were made in place. A request through
  /// `cancellation` is such a failure. If no check can fail on a GPU, this may
  /// return while that still works. Reading a result then waits.
  absl::Status call(std::span<Tensor *const> inputs,
                    std::span<Tensor *const> outputs,
                    Profile *profile = nullptr, Trace *trace = nullptr,
                    const os::Cancellation *cancellation = nullptr);

private:
  friend class Leader;
  friend class Worker;

  /// With a `job`, it opens only this rank's devices.
  static absl::StatusOr<std::unique_ptr<Session>>
  open(std::shared_ptr<const Program> program,
       std::span<const DeviceId> devices, const DeviceOptions &options,
       std::shared_ptr<Transport> transport, const ranks::Job *job);
  /// This process's part of a call whose arguments have been checked.
  absl::Status run(std::span<Tensor *const> inputs,
                   std::span<Tensor *const> outputs, Profile *profile,
                   Trace *trace, ranks::Exchange *exchange);

  Session(std::shared_ptr<const Program> program,
          std::vector<std::shared_ptr<const Binding>> bindings,
          std::shared_ptr<Transport> transport, os::SharedObject hostProgram,
          abi::HostEntry entry);
  absl::StatusOr<std::unique_ptr<abi::Call>> takeIdleCall();

  std::shared_ptr<const Program> program;
  std::vector<std::shared_ptr<const Binding>> bindings;
  std::shared_ptr<Transport> transport;
  os::SharedObject hostProgram;
  abi::HostEntry entry;

  /// Null unless the session spans ranks, and this is rank 0.
  std::unique_ptr<Leader> leader;

  os::ForkDetector fork;
  std::mutex mutex;
  std::vector<std::unique_ptr<abi::Call>> idleCalls;
};

} // namespace tercet

#endif // TERCET_RUNTIME_SESSION_H
