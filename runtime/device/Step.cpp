#include "runtime/device/Step.h"

#include "runtime/abi/Counters.h"
#include "runtime/os/Cancellation.h"

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tercet {

using Kind = Step::Command::Kind;

/// The table has the start of a staging buffer.
constexpr size_t kTableBytes = 512 << 10;
constexpr size_t kMostCommands = 4096, kMostRecordings = 32, kMostRetired = 8;
constexpr size_t kStagingAlignment = 64;
/// A copy's size is part of a recording, so that of a small input is rounded
/// up, and it can grow. A large input is not worth a second pass on the host.
constexpr size_t kLeastUpload = 4096, kMostRoundedUpload = 64 << 10,
                 kMostStagedUpload = 1 << 20;

absl::Status Step::open(size_t recordBytes) {
  retired.reserve(kMostRetired);
  ABSL_ASSIGN_OR_RETURN(record, device.allocate(abi::kCountersEnd));
  this->recordBytes = recordBytes;
  ABSL_ASSIGN_OR_RETURN(table, device.allocate(kTableBytes));
  return absl::OkStatus();
}

/// There is nobody left to tell of a failure.
void Step::close() {
  device.synchronize().IgnoreError();
  recordings.clear();
  for (DeviceMemory memory : {record, table})
    if (memory.address)
      device.free(memory);
}

absl::StatusOr<DeviceMemory> Step::allocate(size_t size, bool mayBeResult) {
  void *address = nullptr;
  if (mayBeResult) {
    auto found = std::ranges::find_if(retired, [&](DeviceMemory each) {
      return Arena::roundUp(each.size) == Arena::roundUp(size);
    });
    if (found != retired.end()) {
      address = found->address;
      retired.erase(found);
      return DeviceMemory{address, size};
    }
    if (retired.size() >= kMostRetired)
      ABSL_RETURN_IF_ERROR(submit(/*waits=*/false));
    ABSL_ASSIGN_OR_RETURN(DeviceMemory memory,
                          allocateResult(Arena::roundUp(size)));
    return DeviceMemory{memory.address, size};
  }
  address = arena.take(size);
  if (!address) {
    ABSL_RETURN_IF_ERROR(submit(/*waits=*/false));
    ABSL_RETURN_IF_ERROR(arena.grow(size));
    address = arena.take(size);
  }
  return DeviceMemory{address, size};
}

void Step::free(DeviceMemory memory) {
  if (arena.give(memory))
    return;
  if (batch.commands.empty())
    device.free(memory);
  else
    retired.push_back(memory);
}

absl::Status Step::makeRoom(size_t stagedBytes, size_t words, size_t commands) {
  if (batch.commands.size() + commands > kMostCommands ||
      staged + stagedBytes > kStagingBytes ||
      (batch.table.size() + words) * sizeof(int64_t) > kTableBytes)
    ABSL_RETURN_IF_ERROR(submit(/*waits=*/false));
  if (!batch.commands.empty())
    return absl::OkStatus();
  if (isBusy[batch.slot])
    ABSL_RETURN_IF_ERROR(wait(batch.slot));
  isBusy[batch.slot] = false;
  batch.commands.push_back(
      {.kind = Kind::Upload, .to = toAddress(table.address)});
  staged = kTableBytes;
  return absl::OkStatus();
}

static size_t countStaged(size_t size) {
  return size + -size % kStagingAlignment;
}

absl::StatusOr<char *> Step::stage(Kind kind, DeviceMemory memory) {
  ABSL_RETURN_IF_ERROR(makeRoom(countStaged(memory.size)));
  Command command{.kind = kind,
                  .from = staged,
                  .to = toAddress(memory.address),
                  .size = memory.size};
  if (kind == Kind::Download)
    std::swap(command.from, command.to);
  batch.commands.push_back(command);
  return staging[batch.slot] +
         std::exchange(staged, staged + countStaged(memory.size));
}

absl::StatusOr<DeviceMemory> Step::upload(std::span<const char> from) {
  size_t size = from.size() <= kMostRoundedUpload
                    ? std::bit_ceil(std::max(from.size(), kLeastUpload))
                    : from.size();
  ABSL_ASSIGN_OR_RETURN(DeviceMemory memory, allocate(size));
  absl::Cleanup undo = [&] { free(memory); };
  if (size > kMostStagedUpload) {
    ABSL_RETURN_IF_ERROR(submit(/*waits=*/false));
    ABSL_RETURN_IF_ERROR(device.upload(from.data(), memory));
  } else {
    ABSL_ASSIGN_OR_RETURN(char *bytes, stage(Kind::Upload, memory));
    std::ranges::copy(from, bytes);
  }
  std::move(undo).Cancel();
  return memory;
}

absl::Status Step::copy(DeviceMemory from, void *to) {
  if (from.size == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(makeRoom(0));
  batch.commands.push_back({.kind = Kind::Copy,
                            .from = toAddress(from.address),
                            .to = toAddress(to),
                            .size = from.size});
  return absl::OkStatus();
}

absl::Status Step::fill(DeviceMemory memory, uint8_t byte) {
  ABSL_ASSIGN_OR_RETURN(char *bytes, stage(Kind::Upload, memory));
  std::memset(bytes, byte, memory.size);
  return absl::OkStatus();
}

absl::Status Step::zero(DeviceMemory memory) { return fill(memory, 0); }

absl::Status Step::prepareToLaunch() {
  if (log.isFull())
    ABSL_RETURN_IF_ERROR(finish());
  if (!isRecordClear)
    ABSL_RETURN_IF_ERROR(fill(record, UINT8_MAX));
  isRecordClear = true;
  return absl::OkStatus();
}

absl::Status Step::add(EntryLaunch launch, std::span<const int64_t> words) {
  if ((kGridWords + words.size()) * sizeof(int64_t) > kTableBytes)
    return absl::ResourceExhaustedError("a kernel has too many arguments");
  ABSL_RETURN_IF_ERROR(makeRoom(0, kGridWords + words.size()));
  launch.row = batch.table.size();
  launch.wordCount = words.size();
  batch.table.insert(batch.table.end(), {int64_t{1} << 32 | launch.blocks, 1});
  batch.table.insert(batch.table.end(), words.begin(), words.end());
  batch.commands.push_back({Kind::Launch, launch});
  return absl::OkStatus();
}

Step::Recording &Step::findRecording() {
  key.assign({batch.slot, getEpoch()});
  for (const auto &[kind, launch, from, to, size] : batch.commands)
    if (kind == Kind::Launch)
      key.insert(key.end(), {0, toAddress(launch.entry), launch.number,
                             launch.blocksPerCluster});
    else
      key.insert(key.end(), {static_cast<uint64_t>(kind), from, to, size});
  // Only the last two batches can still be running.
  if (recordings.size() >= kMostRecordings && !recordings.contains(key))
    recordings.erase(std::ranges::min_element(
        recordings, {}, [](const auto &each) { return each.second.lastUse; }));
  Cached &cached = recordings[key];
  if (!cached.recording)
    cached.recording = createRecording();
  cached.lastUse = ++batches;
  return *cached.recording;
}

absl::Status Step::submit(bool waits) {
  if (batch.commands.empty())
    return absl::OkStatus();
  absl::Status status = os::checkCancellation();
  absl::Cleanup forget = [&] {
    batch.commands.clear();
    batch.table.clear();
    for (DeviceMemory memory : retired)
      device.free(memory);
    retired.clear();
  };
  // The batch may have been the one to clear it.
  bool wasRecordClear = std::exchange(isRecordClear, false);
  ABSL_RETURN_IF_ERROR(status);
  batch.commands.front().size = batch.table.size() * sizeof(int64_t);
  std::ranges::copy(batch.table,
                    reinterpret_cast<int64_t *>(staging[batch.slot]));
  isBusy[batch.slot] = true;
  status = findRecording().run(batch, waits);
  batch.slot = 1 - batch.slot;
  ABSL_RETURN_IF_ERROR(status);
  isRecordClear = wasRecordClear;
  if (waits) {
    isBusy = {};
    batch.slot = 0;
  }
  return absl::OkStatus();
}

absl::Status Step::leaveRunning() {
  log.clear();
  return submit(/*waits=*/false);
}

absl::Status Step::finishWith(std::span<const Download> downloads) {
  bool canHaveFailed = log.canHaveFailed();
  absl::Cleanup forget = [&] {
    log.clear();
    // If the wait is cancelled, a launch may fail with nobody to read it.
    isRecordClear &= !canHaveFailed;
  };
  size_t bytes = countStaged(recordBytes);
  for (const Download &download : downloads)
    bytes += countStaged(download.from.size);
  if (batch.commands.empty() && downloads.empty() && !canHaveFailed &&
      !isBusy[0] && !isBusy[1])
    return absl::OkStatus();
  // All of them must be in the batch that is waited for.
  ABSL_RETURN_IF_ERROR(makeRoom(bytes, 0, downloads.size() + 1));

  absl::InlinedVector<const char *, 8> arrivals;
  for (const Download &download : downloads) {
    ABSL_ASSIGN_OR_RETURN(arrivals.emplace_back(),
                          stage(Kind::Download, download.from));
  }
  if (canHaveFailed) {
    ABSL_ASSIGN_OR_RETURN(arrivals.emplace_back(),
                          stage(Kind::Download, {record.address, recordBytes}));
  }
  ABSL_RETURN_IF_ERROR(submit(/*waits=*/true));
  if (canHaveFailed)
    ABSL_RETURN_IF_ERROR(explain({arrivals.back(), recordBytes}));
  canHaveFailed = false;
  for (size_t i = 0; i < downloads.size(); ++i)
    std::copy_n(arrivals[i], downloads[i].from.size, downloads[i].to);
  return absl::OkStatus();
}

} // namespace tercet
