#ifndef TERCET_RUNTIME_TIMELINE_H
#define TERCET_RUNTIME_TIMELINE_H

#include "runtime/os/Cancellation.h"

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace tercet {

/// Queues of tasks, each run in order by a thread of its own. One host thread
/// adds to them.
///
/// A task can wait only for one that was added before it, so none waits for
/// ever. After a failure, tasks that were added later are passed over and
/// earlier ones still run, so the error is the first in the order of adding.
class Timeline {
public:
  /// The end of a queue's tasks at some moment.
  using Timepoint = int64_t;
  using Task = absl::AnyInvocable<absl::Status()>;

  explicit Timeline(size_t queueCount) : queues(queueCount) {}
  ~Timeline();

  /// Fails if any task has. Waits while the queue is long, which keeps a host
  /// loop from taking all memory.
  absl::Status add(size_t queue, Task task);
  /// What is added to the queue from now on runs after `timepoint`.
  absl::Status addWait(size_t queue, Timepoint timepoint);
  Timepoint mark(size_t queue) const;

  /// Fails if any task has.
  absl::Status await(Timepoint timepoint);
  /// Waits for all tasks, and gives the error, which is then forgotten.
  absl::Status drain();

private:
  struct Entry {
    int64_t number;
    Timepoint after;
    Task task;
    /// That of the thread that added it.
    const os::Cancellation *cancellation;
  };
  struct Queue {
    std::deque<Entry> entries;
    /// The numbers of the last entry that was added, and that is done.
    int64_t added = 0;
    int64_t done = 0;
    /// Started by the first entry.
    std::thread thread;
    std::condition_variable wakeUp;
    bool isAsleep = false;
  };

  absl::Status push(size_t queue, Timepoint after, Task task);
  bool isReached(Timepoint timepoint) const;
  bool canProceed(const Queue &queue) const;
  void serve(Queue &queue);
  void sleepUntil(std::unique_lock<std::mutex> &lock, Timepoint timepoint);

  std::mutex mutex;
  std::vector<Queue> queues;
  int64_t count = 0;
  bool isStopping = false;

  std::condition_variable hostWakeUp;
  Timepoint hostNeeds = 0;

  int64_t firstFailed = INT64_MAX;
  absl::Status error;
};

} // namespace tercet

#endif // TERCET_RUNTIME_TIMELINE_H
