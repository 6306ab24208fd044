#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_WARP_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_WARP_H

#include "backends/hopper/sim/machine/Barrier.h"
#include "backends/hopper/sim/machine/SharedMemory.h"
#include "backends/hopper/sim/machine/WgmmaRegisters.h"

namespace tercet::sim {

class Block;
class Cluster;
struct Launch;

/// Why some lanes cannot go on.
struct Wait {
  /// Is not called again once it has said yes.
  std::function<bool()> isOver;
  /// What they wait for.
  std::function<std::string()> describe;
  /// They only seem to be spinning, and go on if nothing else can.
  bool isPoll = false;
};

/// Lanes that are at the same instruction run it together. Of those that have
/// diverged, the ones furthest back go first, which brings them together again.
class Warp {
public:
  Warp(Block &block, int index);

  /// Runs up to `count` instructions, and says whether there was one to run.
  bool advance(int count);
  /// Lets lanes that poll go on.
  void stopPolling();
  /// Where each part of it is stuck, with its first lane and what it waits for.
  std::vector<std::tuple<const Instruction *, int, std::string>>
  listWaits() const;
  std::string describePlace(const Instruction &instruction, int lane) const;

  // The rest is for the instruction that is running.

  Row &operator[](Slot slot) { return rows[slot]; }
  Mask test(Predicate predicate, Mask lanes);
  /// Throws unless all of `lanes` have the same value.
  uint64_t getUniform(Slot slot, int bits, Mask lanes);
  char *getLocal(int lane) { return local.data() + lane * kernel.localBytes; }
  int getLine() const { return running->line; }

  void jump(Mask lanes, uint32_t target);
  void wait(Mask lanes, Wait reason);
  void exit(Mask lanes);
  /// Lets others run if `lanes` keep reading `address` while nothing changes.
  void poll(Mask lanes, uint64_t address);

  /// A use of shared memory by a lane, or by `Ordering::kWholeWarp`.
  Access access(int lane, Use use);
  /// One that it starts, but `agent` carries out.
  Access access(int lane, Use use, Agent agent, Time time);
  std::string describeThread(int lane) const;

  Block &block;
  Cluster &cluster;
  Launch &launch;
  const Kernel &kernel;
  const int index;
  /// The lanes that exist and have not exited.
  Mask live;

  /// The flag of `add.cc` and its kin.
  Mask carries = 0;
  Ordering ordering;
  std::array<CopyQueue, kLanes> copies;
  std::array<CopyQueue, kLanes> bulkStores;
  WgmmaRegisters wgmmas;
  /// The round of the cluster's barrier that each lane has yet to wait for.
  std::array<std::shared_ptr<Barrier::Round>, kLanes> clusterRounds;
  /// Of each thread, as `setmaxnreg` counts them.
  uint32_t registers;

private:
  struct Path {
    uint32_t next = 0;
    Mask lanes = 0;
    std::optional<Wait> wait;
    /// Whether it needs more lanes to arrive.
    bool isGathering = false;
  };

  void add(Path path);
  bool chooseCurrent();
  void step();

  std::vector<Row> rows;
  std::vector<char> local;
  /// All but the current one.
  std::vector<Path> paths;
  Path current;
  const Instruction *running = nullptr;
  /// The line, the address and the launch's progress.
  std::tuple<int, uint64_t, uint64_t> lastPoll;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_WARP_H
