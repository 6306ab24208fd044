#ifndef TERCET_RUNTIME_EXECUTOR_H
#define TERCET_RUNTIME_EXECUTOR_H

#include "runtime/Binding.h"
#include "runtime/Buffer.h"
#include "runtime/Profile.h"
#include "runtime/Timeline.h"
#include "runtime/Transport.h"
#include "runtime/device/Step.h"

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
};

/// Carries out the commands of one call at a time. With one logical device it
/// hands them to that at once, or to its step; with more, each queue has a
/// thread. As one of several ranks, it runs those of its own devices at once,
/// in the program's order, which satisfies every timepoint.
class Executor {
public:
  static absl::StatusOr<std::unique_ptr<Executor>> create(Bindings bindings,
                                                          Transport &transport);

  /// `messages` is null unless the call spans ranks.
  absl::Status start(Profile *times, Trace *events, ranks::Exchange *messages);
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
  absl::Status transfer(size_t executor, const abi::Buffer &from,
                        abi::Buffer &to);

  // ExecutorOnRank.cpp has these.
  std::optional<int> getRemoteRank(const abi::Buffer &buffer) const {
    return bindings[buffer.logicalDevice]->remoteRank;
  }
  absl::Status runOwnPart(const Command &command);
  absl::Status expect(int rank, abi::Buffer &to);
  absl::Status transferOnRank(const abi::Buffer &from, abi::Buffer &to);
  absl::Status settle(const abi::Buffer &buffer);
  absl::Status readOnRank(const abi::Buffer &buffer, DeviceMemory from,
                          std::span<char> to);

  Bindings bindings;
  Transport &transport;
  std::vector<Lane> lanes;
  size_t current = 0;
  ranks::Exchange *exchange = nullptr;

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
