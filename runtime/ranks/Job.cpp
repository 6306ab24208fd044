#include "runtime/ranks/Job.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <unistd.h>

namespace tercet::ranks {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// MPI counts in an int, so longer data goes in several messages.
static constexpr size_t kLongestMessage = size_t{1} << 30;

static absl::StatusOr<std::chrono::seconds> readTimeLimit() {
  uint64_t seconds = 60;
  const char *text = std::getenv("TERCET_MPI_TIMEOUT");
  if (text && !(absl::SimpleAtoi(text, &seconds) && seconds > 0))
    return absl::InvalidArgumentError(
        absl::StrCat("TERCET_MPI_TIMEOUT is ", quote(text),
                     "; expected whole seconds above 0"));
  // Longer is as good as for ever, and would overflow a clock's ticks.
  return std::chrono::seconds(std::min<uint64_t>(seconds, INT32_MAX));
}

static size_t hashPlace() {
  struct {
    cpu_set_t cpus;
    std::array<char, 256> host;
  } place{};
  sched_getaffinity(0, sizeof(place.cpus), &place.cpus);
  gethostname(place.host.data(), place.host.size());
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(&place), sizeof(place)});
}

absl::StatusOr<Job *> Job::join() {
  // It is never destroyed, as sessions may outlive any destructor.
  static const auto *joined =
      new absl::StatusOr<Job *>([]() -> absl::StatusOr<Job *> {
        ABSL_ASSIGN_OR_RETURN(std::chrono::seconds limit, readTimeLimit());
        ABSL_ASSIGN_OR_RETURN(Mpi mpi, Mpi::open());
        std::unique_ptr<Job> job(new Job(mpi, limit));
        ABSL_RETURN_IF_ERROR(job->start());
        return job.release();
      }());
  if (joined->ok() && !(**joined)->isOpen())
    return absl::FailedPreconditionError(
        "MPI has ended, or this process is a child of fork");
  return *joined;
}

absl::Status Job::start() {
  int isTheirs = 0, level = 0, size = 0, key = 0;
  mpi.isInitialized(&isTheirs);
  if (isTheirs && (mpi.getThreadLevel(&level), level < mpi::kThreadMultiple))
    return absl::FailedPreconditionError(
        "the program has started MPI without MPI_THREAD_MULTIPLE");
  watcher = std::thread([this] { watch(); });
  if (!isTheirs) {
    check(mpi.initialize(nullptr, nullptr, mpi::kThreadSerialized, &level));
    static Job *own = this;
    std::atexit([] {
      if (!own->isOpen())
        return;
      own->leave();
      own->mpi.finalize();
    });
  }
  for (mpi::Handle *channel : {&messages, &heartbeats}) {
    check(mpi.duplicate(mpi::kWorld, channel));
    check(mpi.setErrorHandler(*channel, mpi::kErrorsReturn));
  }
  check(mpi.getRank(messages, &rank));
  check(mpi.getSize(messages, &size));
  places.resize(size);
  size_t place = hashPlace();
  check(mpi.gatherAll(&place, sizeof(place), mpi::kByte, places.data(),
                      sizeof(place), mpi::kByte, messages));
  // If the program ends MPI itself, that first deletes these attributes.
  auto onEnd = [](mpi::Handle, int, void *job, void *) {
    static_cast<Job *>(job)->leave();
    return 0;
  };
  check(mpi.createKey(nullptr, onEnd, &key, nullptr));
  check(mpi.setAttribute(mpi::kSelf, key, this));
  hasStarted = true;
  return absl::OkStatus();
}

void Job::sayGoodbye(mpi::Handle channel) {
  for (int other = 0; other < getSize(); ++other)
    if (other != rank)
      send(channel, other, Tag::Goodbye, {});
  std::vector<bool> isGone(getSize());
  isGone[rank] = true;
  await([&] {
    for (int other = 0; other < getSize(); ++other)
      while (std::optional<Tag> tag = peek(channel, other).first) {
        take(channel, other);
        isGone[other] = tag == Tag::Goodbye;
      }
    return std::ranges::all_of(isGone, std::identity());
  });
}

/// Leaves no message behind, as MPI asks.
void Job::leave() {
  if (hasLeft)
    return;
  sayGoodbye(messages);
  hasLeft = true;
  watcher.join();
  sayGoodbye(heartbeats);
  await([&] { return countUnsentBytes() == 0; });
}

void Job::watch() {
  // It also moves large messages along while the other threads compute.
  constexpr auto kTick = 10ms;
  // Ranks may take unequal times to compile or download a model.
  constexpr int kPatienceAtStart = 10;
  Clock::time_point last = Clock::now();
  // Time for which this process was itself stopped does not count.
  auto tick = [&] {
    std::this_thread::sleep_for(kTick);
    Clock::time_point before = std::exchange(last, Clock::now());
    return std::min<Duration>(last - before, 10 * kTick);
  };
  for (Duration waited{}; !hasStarted; waited += tick())
    if (waited > limit * kPatienceAtStart)
      abandon("some rank has not joined the job");

  std::vector<Duration> silences(getSize());
  for (Duration sinceBeat{}; !hasLeft;) {
    Duration passed = tick();
    for (int other = 0; other < getSize(); ++other)
      if (other != rank && (silences[other] += passed) > limit)
        abandon(absl::StrCat("rank ", other, " has been silent for ",
                             limit.count(), " seconds (TERCET_MPI_TIMEOUT)"));
    sinceBeat += passed;
    std::unique_lock lock(calling, kTick);
    if (!lock)
      continue;
    countUnsentBytes();
    if (sinceBeat < std::min<Duration>(Duration(limit) / 8, 1s))
      continue;
    sinceBeat = {};
    for (int other = 0; other < getSize(); ++other) {
      if (other == rank)
        continue;
      send(heartbeats, other, Tag::Heartbeat, {});
      for (; peek(heartbeats, other).first == Tag::Heartbeat;
           silences[other] = {})
        take(heartbeats, other);
    }
  }
}

void Job::abandon(std::string_view why) const {
  std::fputs(
      absl::StrCat("tercet: error: rank ", rank, " ends the job: ", why, "\n")
          .c_str(),
      stderr);
  // MPI_Abort could wait on the link that is gone.
  _exit(1);
}

void Job::check(int code) const {
  if (code == 0)
    return;
  std::array<char, mpi::kLongestError> text{};
  int length = 0;
  mpi.describeError(code, text.data(), &length);
  abandon(text.data());
}

void Job::await(absl::FunctionRef<bool()> isDone) {
  for (Clock::time_point start = Clock::now(); !isDone();)
    if (Duration waited = Clock::now() - start; waited < 20ms)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min<Duration>(waited / 200, 2ms));
}

void Job::send(int to, Tag tag, Bytes bytes) {
  send(messages, to, tag, std::move(bytes));
}

void Job::send(mpi::Handle channel, int to, Tag tag, Bytes bytes) {
  auto kept = std::make_shared<const Bytes>(std::move(bytes));
  std::scoped_lock lock(calling);
  for (size_t done = 0; done == 0 || done < kept->size();
       done += kLongestMessage) {
    size_t size = std::min(kept->size() - done, kLongestMessage);
    Sent &sent = unsent.emplace_back(Sent{0, kept, size});
    check(mpi.send(kept->data() + done, static_cast<int>(size), mpi::kByte, to,
                   static_cast<int>(tag), channel, &sent.request));
  }
}

size_t Job::countUnsentBytes() {
  // About what MPI keeps for each, which also makes an empty one count.
  constexpr size_t kEnvelope = 1024;
  std::scoped_lock lock(calling);
  size_t count = 0;
  unsent.remove_if([&](Sent &sent) {
    int isDone = 0;
    mpi::Status status{};
    check(mpi.test(&sent.request, &isDone, &status));
    count += isDone ? 0 : sent.size + kEnvelope;
    return isDone;
  });
  return count;
}

std::pair<std::optional<Tag>, size_t> Job::peek(mpi::Handle channel, int from) {
  std::scoped_lock lock(calling);
  int hasCome = 0, size = 0;
  mpi::Status status{};
  check(mpi.probe(from, mpi::kAnyTag, channel, &hasCome, &status));
  if (!hasCome)
    return {};
  check(mpi.getCount(&status, mpi::kByte, &size));
  return {static_cast<Tag>(status.tag), size};
}

Tag Job::awaitMessage(int from) {
  std::optional<Tag> tag;
  await([&] { return (tag = peek(from)).has_value(); });
  return tag.value_or(Tag::Goodbye);
}

void Job::receive(mpi::Handle channel, int from, std::span<uint8_t> to) {
  mpi::Handle request = 0;
  std::unique_lock lock(calling);
  check(mpi.receive(to.data(), static_cast<int>(to.size()), mpi::kByte, from,
                    mpi::kAnyTag, channel, &request));
  lock.unlock();
  mpi::Status status{};
  await([&] {
    std::scoped_lock again(calling);
    int isDone = 0;
    check(mpi.test(&request, &isDone, &status));
    return isDone;
  });
  int size = 0;
  lock.lock();
  check(mpi.getCount(&status, mpi::kByte, &size));
  if (std::cmp_not_equal(size, to.size()))
    abandon(absl::StrCat("rank ", from, " sent ", size, " bytes, not ",
                         to.size(), ", which is a fault in Tercet"));
}

Bytes Job::take(mpi::Handle channel, int from) {
  Bytes bytes(peek(channel, from).second);
  receive(channel, from, bytes);
  return bytes;
}

void Job::takeData(int from, std::span<uint8_t> to) {
  for (size_t done = 0; done == 0 || done < to.size(); done += kLongestMessage)
    receive(messages, from,
            to.subspan(done, std::min(to.size() - done, kLongestMessage)));
}

} // namespace tercet::ranks
