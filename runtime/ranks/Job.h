#ifndef TERCET_RUNTIME_RANKS_JOB_H
#define TERCET_RUNTIME_RANKS_JOB_H

#include "runtime/os/Fork.h"
#include "runtime/ranks/Mpi.h"

#include "absl/functional/function_ref.h"

#include <atomic>
#include <chrono>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

namespace tercet::ranks {

using Bytes = std::vector<uint8_t>;

/// What a message is.
enum class Tag : uint8_t {
  /// Those of Messages.fbs.
  Request,
  Reply,
  End,
  /// A tensor's bytes, whose count the receiver knows.
  Data,
  Heartbeat,
  /// The sender is exiting, and this is its last.
  Goodbye,
};

/// The processes that `mpiexec` started, as one of them sees them. Messages
/// from one rank to another arrive in order.
///
/// A thread exchanges heartbeats with every other rank. If one of those falls
/// silent, or MPI reports an error, it says so and ends the process, and
/// `mpiexec` then ends the rest. So nothing here can fail, or wait for ever on
/// a rank that is gone.
class Job {
public:
  /// The process's only one. The first call waits for all ranks.
  static absl::StatusOr<Job *> join();

  int getRank() const { return rank; }
  int getSize() const { return static_cast<int>(places.size()); }
  /// Whether that rank is on this machine and may use the same CPUs.
  bool sharesCpusWith(int other) const { return places[other] == places[rank]; }
  /// False once MPI has ended, and in a child of `fork`.
  bool isOpen() const { return !hasLeft && !fork.hasForked(); }

  /// Returns at once.
  void send(int to, Tag tag, Bytes bytes);
  /// Of the messages that their receivers have yet to take.
  size_t countUnsentBytes();

  /// That of the rank's next message, if one has come.
  std::optional<Tag> peek(int from) { return peek(messages, from).first; }
  /// Waits for the rank's next message to come.
  Tag awaitMessage(int from);
  /// Takes the message that has come.
  Bytes take(int from) { return take(messages, from); }
  /// Likewise, for `Data` of that size.
  void takeData(int from, std::span<uint8_t> to);

  /// Spins at first, since a step of decoding waits often and briefly, and then
  /// sleeps.
  static void await(absl::FunctionRef<bool()> isDone);

  /// Rank 0 holds it from a request to the last answer.
  std::recursive_mutex conversation;

private:
  using Duration = std::chrono::duration<double>;
  struct Sent {
    mpi::Handle request;
    std::shared_ptr<const Bytes> bytes;
    size_t size;
  };

  Job(Mpi mpi, std::chrono::seconds limit) : mpi(mpi), limit(limit) {}

  absl::Status start();
  void leave();
  void sayGoodbye(mpi::Handle channel);
  void watch();
  void check(int code) const;
  [[noreturn]] void abandon(std::string_view why) const;

  void send(mpi::Handle channel, int to, Tag tag, Bytes bytes);
  std::pair<std::optional<Tag>, size_t> peek(mpi::Handle channel, int from);
  Bytes take(mpi::Handle channel, int from);
  void receive(mpi::Handle channel, int from, std::span<uint8_t> to);

  Mpi mpi;
  std::chrono::seconds limit;
  int rank = 0;
  /// For each rank, a hash of its machine and its CPUs.
  std::vector<size_t> places;
  /// Two communicators.
  mpi::Handle messages = 0, heartbeats = 0;

  /// Held for each call of MPI, none of which blocks.
  std::recursive_timed_mutex calling;
  std::list<Sent> unsent;

  std::thread watcher;
  std::atomic<bool> hasStarted = false, hasLeft = false;
  os::ForkDetector fork;
};

} // namespace tercet::ranks

#endif // TERCET_RUNTIME_RANKS_JOB_H
