#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_SHAREDMEMORY_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_SHAREDMEMORY_H

#include "backends/hopper/sim/machine/Ordering.h"

namespace tercet::sim {

enum class Use : uint8_t {
  None,
  Read,
  Write,
  /// Atomic, volatile or with an ordering. These never race with each other.
  StrongRead,
  StrongWrite,
  /// `cp.async`
  CopyWrite,
  /// These three are in the async proxy.
  BulkWrite,
  BulkRead,
  WgmmaRead,
  MbarrierInit,
};

struct Event {
  bool operator==(const Event &) const = default;

  Time time = 0;
  int line = 0;
  Agent agent = 0;
  Use use = Use::None;
};

/// An event, and what is known to come before it.
struct Access {
  bool follows(const Event &earlier) const {
    return earlier.agent == thread || earlier.agent == warp ||
           earlier.time <= known.seen.get(earlier.agent) ||
           (earlier.use == Use::Read &&
            earlier.time <= known.exited.get(earlier.agent));
  }

  Event event;
  const Knowledge &known;
  Agent thread;
  Agent warp;
};

/// A block's shared memory, with the history of each byte.
class SharedMemory {
public:
  /// `agentNames` outlives this.
  SharedMemory(uint32_t size, const std::vector<std::string> &agentNames);

  /// Throws unless the bytes are within it.
  char *locate(uint64_t address, uint64_t size);

  /// Throws if the access is a hazard. For a write that is no change, `value`
  /// shows that it does not matter which of two writes comes last.
  void record(const Access &access, uint32_t address, uint32_t size,
              const void *value = nullptr);

  /// Throws unless an mbarrier is there, and its start comes before `access`.
  void checkMbarrier(const Access &access, uint32_t address);
  void forget(uint32_t address, uint32_t size);

private:
  struct History {
    bool operator==(const History &) const = default;

    Event write;
    /// The first of the reads and strong writes since; 0 ends that list.
    uint32_t since = 0;
  };
  struct Link {
    Event event;
    uint32_t next = 0;
    /// How many plain reads may go before this without a look at the list. That
    /// is none if it holds a strong write, and else as many as it has entries,
    /// so that a byte which every thread reads does not take quadratic time.
    uint32_t unchecked = 0;
  };

  History afterWrite(const Access &access, History history, bool isChange,
                     uint32_t address);
  History afterOther(const Access &access, History history, uint32_t address);
  void checkVisible(const Access &access, const Event &write, uint32_t address);
  /// For an access in the async proxy, after one that is not.
  void checkFenced(const Access &access, const Event &earlier,
                   uint32_t address) const;
  [[noreturn]] void failRace(const Access &access, const Event &earlier,
                             uint32_t address);
  std::string describe(const Event &event) const;
  void dropUnusedLinks();

  std::vector<char> bytes;
  std::vector<History> histories;
  std::vector<Link> links;
  size_t linkLimit;
  const std::vector<std::string> &agentNames;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_SHAREDMEMORY_H
