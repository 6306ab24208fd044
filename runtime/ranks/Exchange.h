#ifndef TERCET_RUNTIME_RANKS_EXCHANGE_H
#define TERCET_RUNTIME_RANKS_EXCHANGE_H

#include "runtime/ranks/Job.h"

#include "absl/functional/any_invocable.h"

#include <deque>

namespace tercet::ranks {

/// One rank's messages in one call.
///
/// Every rank runs the whole host program, and so meets the same launches,
/// transfers and reads in the same order. It does its own, and passes over the
/// rest. A rank waits only for what another sends at an earlier position in
/// that order, and sending never waits for a later one, so no wait is cyclic.
///
/// A rank that fails says at which position. The others go on up to there, so
/// the call's error is the first in the program's order, as in one process.
class Exchange {
public:
  /// Is given the bytes, unless they went straight to their place.
  using Arrival = absl::AnyInvocable<absl::Status(const Bytes &)>;

  explicit Exchange(Job &job) : job(job), peers(job.getSize()) {}
  Exchange(const Exchange &) = delete;
  /// Agrees, if an exception has kept the caller from that.
  ~Exchange();

  int getRank() const { return job.getRank(); }

  /// Moves on one position, which `isOwn` if this rank has work there. Fails if
  /// another has failed before it.
  absl::Status advance(bool isOwn);

  absl::Status send(int to, Bytes bytes);
  /// Gives all ranks the bytes that `root` has.
  absl::Status broadcast(int root, std::span<uint8_t> bytes);

  /// Waits for all ranks to come here.
  absl::Status meet();

  /// The rank's next `size` bytes will go to `place`, which may be null. They
  /// are known by `key`.
  void expect(int from, const void *key, size_t size, void *place,
              Arrival arrival);
  /// Returns at once if nothing is expected by that key.
  absl::Status await(const void *key);
  /// Afterwards nothing is expected, even if it fails.
  absl::Status awaitAll();

  /// Fails if another rank has failed before this position.
  absl::Status pollUntil(absl::FunctionRef<bool()> isDone);

  /// This rank's failure is of an earlier position than it has come to.
  void blame(int64_t earlier) { blamed = blamed.value_or(earlier); }
  /// This rank has not sent all that it should have so far, so no other may
  /// wait for any of it.
  void stopAll() { stopsAll = true; }

  /// Tells all ranks how this one has ended, and gives how the call has. That
  /// is the same on all, and in every later call of this.
  absl::Status agree(const absl::Status &own);

private:
  struct Expected {
    const void *key;
    size_t size;
    void *place;
    Arrival arrival;
  };
  struct End {
    absl::Status status;
    /// How far the others may go, and where it has failed.
    int64_t position, blamed;
  };
  struct Peer {
    std::deque<Expected> expected;
    std::optional<End> end;
  };

  /// Takes what has come.
  absl::Status poll();
  void takeEnd(int from, Tag tag);

  Job &job;
  std::vector<Peer> peers;
  int64_t position = 0;
  std::optional<int64_t> blamed;
  bool hasGivenWay = false, stopsAll = false;
  std::optional<absl::Status> verdict;
};

} // namespace tercet::ranks

#endif // TERCET_RUNTIME_RANKS_EXCHANGE_H
