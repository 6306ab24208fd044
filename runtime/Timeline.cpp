#include "runtime/Timeline.h"

#include "runtime/error/Failure.h"

#include "absl/strings/str_cat.h"

#include <utility>

namespace tercet {

static constexpr size_t kMaxEntries = 4096;

Timeline::~Timeline() {
  {
    std::scoped_lock lock(mutex);
    isStopping = true;
  }
  for (Queue &queue : queues) {
    queue.wakeUp.notify_one();
    if (queue.thread.joinable())
      queue.thread.join();
  }
}

// A timepoint is an entry's number, times the count of queues, plus its queue.

Timeline::Timepoint Timeline::mark(size_t queue) const {
  return queues[queue].added * std::ssize(queues) + static_cast<int64_t>(queue);
}

bool Timeline::isReached(Timepoint timepoint) const {
  return queues[timepoint % std::ssize(queues)].done >=
         timepoint / std::ssize(queues);
}

bool Timeline::canProceed(const Queue &queue) const {
  return !queue.entries.empty() && isReached(queue.entries.front().after);
}

void Timeline::sleepUntil(std::unique_lock<std::mutex> &lock,
                          Timepoint timepoint) {
  hostNeeds = timepoint;
  hostWakeUp.wait(lock, [&] { return isReached(timepoint); });
}

absl::Status Timeline::push(size_t index, Timepoint after, Task task) {
  Queue &queue = queues[index];
  std::unique_lock lock(mutex);
  if (queue.entries.size() == kMaxEntries)
    sleepUntil(lock,
               queue.entries[kMaxEntries / 2].number * std::ssize(queues) +
                   static_cast<int64_t>(index));
  if (!error.ok())
    return error;
  if (!queue.thread.joinable()) {
    try {
      queue.thread = std::thread([this, &queue] { serve(queue); });
    } catch (const std::system_error &failure) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot start a queue's thread: ", failure.what()));
    }
  }
  queue.entries.push_back(
      {count + 1, after, std::move(task), os::getCancellation()});
  queue.added = ++count;
  if (queue.isAsleep && canProceed(queue))
    queue.wakeUp.notify_one();
  return absl::OkStatus();
}

absl::Status Timeline::add(size_t queue, Task task) {
  return push(queue, 0, std::move(task));
}

absl::Status Timeline::addWait(size_t queue, Timepoint timepoint) {
  return push(queue, timepoint, nullptr);
}

static absl::Status runGuarded(Timeline::Task &task,
                               const os::Cancellation *cancellation) {
  try {
    os::CancellationScope scope(cancellation);
    return task();
  } catch (const std::bad_alloc &) {
    return kOutOfMemory;
  }
}

void Timeline::serve(Queue &queue) {
  std::unique_lock lock(mutex);
  while (true) {
    queue.isAsleep = true;
    queue.wakeUp.wait(lock, [&] { return isStopping || canProceed(queue); });
    queue.isAsleep = false;
    if (isStopping)
      return;
    Entry entry = std::move(queue.entries.front());
    queue.entries.pop_front();
    if (entry.task && entry.number < firstFailed) {
      lock.unlock();
      absl::Status status = runGuarded(entry.task, entry.cancellation);
      lock.lock();
      if (!status.ok() && entry.number < firstFailed) {
        firstFailed = entry.number;
        error = status;
      }
    }
    queue.done = entry.number;
    for (Queue &other : queues)
      if (other.isAsleep && canProceed(other))
        other.wakeUp.notify_one();
    if (isReached(hostNeeds))
      hostWakeUp.notify_one();
  }
}

absl::Status Timeline::await(Timepoint timepoint) {
  std::unique_lock lock(mutex);
  sleepUntil(lock, timepoint);
  return error;
}

absl::Status Timeline::drain() {
  std::unique_lock lock(mutex);
  for (size_t queue = 0; queue < queues.size(); ++queue)
    sleepUntil(lock, mark(queue));
  firstFailed = INT64_MAX;
  return std::exchange(error, absl::OkStatus());
}

} // namespace tercet
