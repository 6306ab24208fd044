#include "runtime/ranks/Exchange.h"

#include "runtime/error/Failure.h"
#include "runtime/os/Cancellation.h"
#include "runtime/ranks/Messages.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet::ranks {

Exchange::~Exchange() { agree(kOutOfMemory).IgnoreError(); }

void Exchange::takeEnd(int from, Tag tag) {
  // A goodbye stays where it is, for the next call and for the job's end.
  if (tag == Tag::Goodbye) {
    peers[from].end = {reportExit(from), 0, 0};
    return;
  }
  auto end = take<message::EndT>(job, from);
  peers[from].end = {unpack(*end.status), end.position, end.blamed};
}

absl::Status Exchange::poll() {
  for (int from = 0; from < job.getSize(); ++from) {
    auto &[expected, end] = peers[from];
    while (from != getRank() && !end) {
      std::optional<Tag> tag = job.peek(from);
      if (!tag || (tag == Tag::Data && expected.empty()))
        break;
      if (tag != Tag::Data) {
        takeEnd(from, *tag);
        break;
      }
      Expected next = std::move(expected.front());
      expected.pop_front();
      Bytes staging(next.place ? 0 : next.size);
      job.takeData(from, {next.place ? static_cast<uint8_t *>(next.place)
                                     : staging.data(),
                          next.size});
      ABSL_RETURN_IF_ERROR(next.arrival(staging));
    }
    if (end && (!expected.empty() ||
                (!end->status.ok() && end->position < position))) {
      hasGivenWay = !end->status.ok();
      return miscompiled("did not take the same way on every rank");
    }
  }
  return absl::OkStatus();
}

absl::Status Exchange::pollUntil(absl::FunctionRef<bool()> isDone) {
  absl::Status status;
  Job::await([&] {
    if (isDone())
      return true;
    status = poll();
    status.Update(os::checkCancellation());
    return !status.ok() || isDone();
  });
  return status;
}

absl::Status Exchange::advance(bool isOwn) {
  constexpr int64_t kPeriod = 256;
  return ++position % kPeriod == 0 || isOwn ? poll() : absl::OkStatus();
}

absl::Status Exchange::send(int to, Bytes bytes) {
  // A rank that runs ahead of its receivers would otherwise take all memory.
  constexpr size_t kMostUnsent = size_t{16} << 20;
  ABSL_RETURN_IF_ERROR(
      pollUntil([&] { return job.countUnsentBytes() <= kMostUnsent; }));
  job.send(to, Tag::Data, std::move(bytes));
  return absl::OkStatus();
}

absl::Status Exchange::broadcast(int root, std::span<uint8_t> bytes) {
  if (root != getRank()) {
    expect(root, bytes.data(), bytes.size(), nullptr,
           [bytes](const Bytes &given) {
             std::ranges::copy(given, bytes.begin());
             return absl::OkStatus();
           });
    absl::Status status = await(bytes.data());
    // The caller's memory is about to go.
    if (!status.ok())
      for (Expected &each : peers[root].expected)
        if (each.key == bytes.data())
          each.arrival = [](const Bytes &) { return absl::OkStatus(); };
    return status;
  }
  for (int to = 0; to < job.getSize(); ++to)
    if (to != root)
      ABSL_RETURN_IF_ERROR(send(to, {bytes.begin(), bytes.end()}));
  return absl::OkStatus();
}

absl::Status Exchange::meet() {
  uint8_t token = 0;
  for (int root = 0; root < job.getSize(); ++root)
    ABSL_RETURN_IF_ERROR(broadcast(root, {&token, 1}));
  return absl::OkStatus();
}

void Exchange::expect(int from, const void *key, size_t size, void *place,
                      Arrival arrival) {
  peers[from].expected.push_back({key, size, place, std::move(arrival)});
}

absl::Status Exchange::await(const void *key) {
  return pollUntil([&] {
    return std::ranges::none_of(peers, [&](const Peer &peer) {
      return std::ranges::count(peer.expected, key, &Expected::key) != 0;
    });
  });
}

absl::Status Exchange::awaitAll() {
  absl::Status status = pollUntil([&] {
    return std::ranges::all_of(
        peers, [](const Peer &peer) { return peer.expected.empty(); });
  });
  for (Peer &peer : peers)
    peer.expected.clear();
  return status;
}

absl::Status Exchange::agree(const absl::Status &own) {
  if (verdict)
    return *verdict;
  message::EndT end;
  end.status = pack(own);
  // It stopped for another's failure, which is then the earlier.
  int64_t reached = hasGivenWay ? INT64_MAX : position;
  end.position = stopsAll ? -1 : reached;
  end.blamed = blamed.value_or(reached);
  peers[getRank()].end = {own, end.position, end.blamed};
  for (int to = 0; to < job.getSize(); ++to)
    if (to != getRank())
      ranks::send(job, to, Tag::End, end);
  Job::await([&] {
    for (int from = 0; from < job.getSize(); ++from)
      for (std::optional<Tag> tag; !peers[from].end && (tag = job.peek(from));)
        if (tag == Tag::Data)
          job.take(from);
        else
          takeEnd(from, *tag);
    return std::ranges::all_of(
        peers, [](const Peer &peer) { return peer.end.has_value(); });
  });
  End first{absl::OkStatus(), 0, 0};
  for (const Peer &peer : peers)
    if (peer.end && !peer.end->status.ok() &&
        (first.status.ok() || peer.end->blamed < first.blamed))
      first = *peer.end;
  return verdict.emplace(first.status);
}

} // namespace tercet::ranks
