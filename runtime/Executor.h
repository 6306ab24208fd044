#ifndef TERCET_RUNTIME_EXECUTOR_H
#define TERCET_RUNTIME_EXECUTOR_H

#include "runtime/Binding.h"
#include "runtime/Buffer.h"
#include "runtime/Profile.h"
#include "runtime/Timeline.h"
#include "runtime/Transport.h"
#include "runtime/device/Step.h"

#include "absl/functional/function_ref.h"

#include <set>

namespace tercet {
namespace ranks {
class Exchange;
} // namespace ranks

/// Something for a queue to do.
struct Command {
  enum class Kind {
    /// Gives the one buffer its memory. `words` are its shape.
    Allocate,
    /// Gives the second buffer its memory, and the start of the first's bytes.
    Copy,
    /// Likewise, on another device.
    Transfer,
    /// As `abi::HostTable::exchange`. The results follow the sources.
    Collective,
    Launch,
  };

  Kind kind;
  std::span<abi::Buffer *const> buffers;
  std::span<const int64_t> words;
  /// These five describe a launch.
  size_t kernel = 0;
  size_t site = 0;
  const char *blamed = nullptr;
  size_t heldBytes = 0;
  double cost = 0;
  /// For an allocation.
  int64_t elementBits = 0;
  /// For a collective.
  bool scatters = false;
  bool pulls = false;

  bool crossesDevices() const {
    return kind == Kind::Transfer || kind == Kind::Collective;
  }
};

/// What one call runs with. Each pointer may be null.
struct Setting {
  Profile *profile;
  Trace *trace;
  /// If the call spans ranks.
  ranks::Exchange *exchange;
  Network *network;
  /// Also on a rank that has no device, and so no `network`.
  bool usesNetwork;
};

/// Carries out the commands of one call at a time. With one logical device it
/// hands them to that at once, or to its step; with more, each queue has a
/// thread. As one of several ranks, or with a network, it gives them to its own
/// devices at once, in the program's order, which satisfies every timepoint.
class Executor {
public:
  static absl::StatusOr<std::unique_ptr<Executor>> create(Bindings bindings,
                                                          Transport &transport);

  absl::Status start(const Setting &setting);
  ranks::Exchange *getExchange() const { return exchange; }
  /// Null unless this call goes through one. The first call does not, since it
  /// may be the only one, and nor does one that is measured.
  Step *getStep() const { return usesStep ? step.get() : nullptr; }
  /// From now on, what is allocated at `where` stays out of the arena.
  void expectResultFrom(const char *where) { resultSites.insert(where); }

  /// Commands go to `queue` until the region ends, and run after `timepoints`.
  absl::Status beginRegion(size_t queue, std::span<const int64_t> timepoints);
  absl::Status submit(const Command &command);
  /// Unless `isAwaited`, the timepoint does not cover what a GPU has yet to do.
  absl::StatusOr<int64_t> endRegion(bool isAwaited);
  /// The logical device of the region's queue.
  size_t getDevice() const { return abi::getDeviceOfQueue(current); }

  absl::Status await(std::span<const int64_t> timepoints);
  /// What writes `buffer` must have been awaited, if there are threads.
  absl::Status read(const abi::Buffer &buffer, size_t offset,
                    std::span<char> to);

  /// Returns when all commands are done or passed over, also after a failure.
  absl::Status finish();
  /// Runs one on the device of its first buffer. Without a step, that is after
  /// `finish`, and to its end.
  absl::Status runNow(const Command &command);

  BufferTable buffers;

private:
  /// What one logical device's compute queue uses.
  struct Lane {
    std::unique_ptr<Queue> queue;
    std::vector<void *> addresses;
  };

  Executor(Bindings bindings, Transport &transport)
      : bindings(bindings), transport(transport) {}

  Queue &getQueue(size_t device) {
    return usesStep ? *step : *lanes[device].queue;
  }
  absl::Status giveMemory(abi::Buffer &buffer, Device &allocator);
  absl::Status runAndMeasure(size_t queue, const Command &command);
  absl::Status showLaunch(size_t queue, const Command &command, bool hasRun);
  absl::Status run(size_t queue, const Command &command);
  absl::Status allocate(const Command &command);
  void record(const Event &event);
  bool isInOrder() const { return exchange || network; }

  // ExecutorTransfers.cpp has these.

  /// What one device gives another, or itself, in a transfer or a collective.
  struct Message {
    DeviceMemory getSource() const;
    DeviceMemory getTarget() const;

    abi::Buffer *from, *to;
    size_t fromOffset, toOffset, size;
  };
  /// Leaves out those that are empty.
  static std::vector<Message> listMessages(const Command &command);
  absl::Status queueTransfers(const Command &command);
  absl::Status allocateTarget(abi::Buffer &to);
  /// By the queue of one of its two devices.
  absl::Status move(size_t queue, const Message &message);
  absl::Status measure(size_t queue, std::span<const Message> messages,
                       absl::FunctionRef<absl::Status()> body);

  // ExecutorInOrder.cpp has these.
  std::optional<int> getRemoteRank(const abi::Buffer &buffer) const {
    return bindings[buffer.logicalDevice]->remoteRank;
  }
  absl::Status advance(bool isOwn);
  absl::Status runOwnPart(const Command &command);
  absl::Status sendThroughHost(const Message &message);
  absl::Status sendThroughNetwork(std::span<const Message> messages);
  void expect(int rank, const Message &message);
  absl::Status settle(const abi::Buffer &buffer);
  absl::Status drainNetwork();
  absl::Status readInOrder(const abi::Buffer &buffer, DeviceMemory from,
                           std::span<char> to);

  Bindings bindings;
  Transport &transport;
  std::vector<Lane> lanes;
  size_t current = 0;
  ranks::Exchange *exchange = nullptr;
  Network *network = nullptr;
  bool usesNetwork = false;
  /// Counts launches, transfers and reads, if they are given in order.
  int64_t position = 0;

  int64_t calls = 0;
  std::shared_ptr<Step> step;
  bool usesStep = false;
  std::set<const char *> resultSites;

  std::mutex measuring;
  Profile *profile = nullptr;
  Trace *trace = nullptr;

  /// Last, so that its threads end before what they use.
  std::unique_ptr<Timeline> timeline;
};

} // namespace tercet

#endif // TERCET_RUNTIME_EXECUTOR_H
