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

  /// Whether its devices exchange tensors through a network (device/Network.h).
  bool usesNetwork() const { return hasNetwork; }

  /// Gives a copy that a call takes as that input with no further one.
  absl::StatusOr<Tensor> put(size_t position, const Tensor &tensor) const;
  /// That of the input, or of its first shard.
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
  /// Joins this process's devices in the network of that name.
  absl::Status connect(const std::string &name);
  /// `addresses` has that of each logical device, or nothing for one with no
  /// endpoint.
  static bool canConnect(std::span<const DeviceId> devices,
                         std::span<const std::string> addresses);
  std::vector<std::string> listAddresses() const;
  /// Null if no device of this process has one.
  const Endpoint *findEndpoint() const;

  /// These take arguments that have been checked. The second has a tensor for
  /// each shard.
  absl::Status callWithShards(std::span<Tensor *const> inputs,
                              std::span<Tensor *const> outputs,
                              Profile *profile, Trace *trace);
  absl::Status callAllRanks(std::span<Tensor *const> inputs,
                            std::span<Tensor *const> outputs, Profile *profile,
                            Trace *trace);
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

  bool hasNetwork = false;
  /// Across ranks it is null until a call connects it, and after a failure.
  std::unique_ptr<Network> network;

  /// Null unless the session spans ranks, and this is rank 0.
  std::unique_ptr<Leader> leader;

  os::ForkDetector fork;
  std::mutex mutex;
  std::vector<std::unique_ptr<abi::Call>> idleCalls;
};

} // namespace tercet

#endif // TERCET_RUNTIME_SESSION_H
