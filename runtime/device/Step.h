// A step is a GPU's queue that replays calls.
//
// The host program and the launchers run in every call, but their commands only
// gather in a batch, at no cost in the GPU's driver. Batches with the same
// entries and the same copies share a recording: a CUDA graph, or Vulkan's
// command buffers. Whatever else may differ, as a cache's length does, is in a
// table that the batch copies to the device first. An arena keeps addresses the
// same, and inputs and small results pass through pinned staging buffers.

#ifndef TERCET_RUNTIME_DEVICE_STEP_H
#define TERCET_RUNTIME_DEVICE_STEP_H

#include "runtime/device/Arena.h"
#include "runtime/device/LaunchLog.h"

#include <array>
#include <map>

namespace tercet {

class Step : public Queue {
public:
  /// One launch of a GPU's entry.
  struct EntryLaunch {
    /// The driver's own name for it.
    const void *entry = nullptr;
    /// As the driver's launch ABI has it.
    uint64_t number = 0;
    uint32_t blocksPerCluster = 1;
    // The rest may differ between the runs of a recording.
    uint32_t blocks = 0;
    uint32_t threads = 0;
    /// As in `Launch`.
    double cost = 0;
    /// Where its row of the table starts, and how many words follow its grid.
    size_t row = 0;
    size_t wordCount = 0;
  };
  /// A row starts with the blocks along x, y and z, in 32 bits each.
  static constexpr size_t kGridWords = 2;

  struct Command {
    enum class Kind : uint8_t { Launch, Copy, Upload, Download };

    Kind kind;
    EntryLaunch launch;
    /// An upload's source and a download's target are offsets in staging.
    uint64_t from = 0, to = 0, size = 0;
  };

  /// What goes to the device at once.
  struct Batch {
    std::span<const int64_t> getWords(const EntryLaunch &launch) const {
      return std::span(table).subspan(launch.row + kGridWords,
                                      launch.wordCount);
    }

    std::vector<Command> commands;
    /// The first command copies this to the device, if there are any launches.
    std::vector<int64_t> table;
    /// Which of the two staging buffers it uses.
    size_t slot = 0;
  };

  /// Runs batches that have the same entries and the same copies.
  class Recording {
  public:
    virtual ~Recording() = default;
    /// The batch that last used the slot is done. If `waits`, this one is done
    /// on return, and otherwise `Step::wait` can wait for it.
    virtual absl::Status run(const Batch &batch, bool waits) = 0;
  };

  /// Bytes that the host wants to see.
  struct Download {
    DeviceMemory from;
    char *to;
  };
  /// For one `finishWith`. None may be empty.
  static constexpr size_t kMostDownloads = 16, kMostDownloadBytes = 4096;

  /// What `mayBeResult` can be given to a tensor, which frees it through the
  /// device. Other memory is of the arena.
  absl::StatusOr<DeviceMemory> allocate(size_t size, bool mayBeResult = false);
  void free(DeviceMemory memory);
  /// Gives a copy in the arena, which may be longer. `from` may change as soon
  /// as this returns.
  absl::StatusOr<DeviceMemory> upload(std::span<const char> from);

  absl::Status copy(DeviceMemory from, void *to) final;
  absl::Status zero(DeviceMemory memory) final;
  absl::Status finish() final { return finishWith({}); }
  /// The downloads need no wait of their own.
  absl::Status finishWith(std::span<const Download> downloads);
  /// Whether a call has to finish, and so cannot just submit its commands.
  bool needsWait() const { return log.canHaveFailed(); }
  /// Ends a call that needs no wait.
  absl::Status leaveRunning();

  /// For a driver's `launch`, which has numbered it in `log`.
  absl::Status add(EntryLaunch launch, std::span<const int64_t> words);
  uint64_t getRecordAddress() const { return toAddress(record.address); }
  uint64_t getRowAddress(const EntryLaunch &launch) const {
    return toAddress(table.address) + launch.row * sizeof(int64_t);
  }

  LaunchLog log;

protected:
  static constexpr size_t kStagingBytes = 2 << 20;

  explicit Step(Device &device) : device(device), arena(device) {}
  /// `recordBytes` is the size of the driver's `FailureRecord`.
  absl::Status open(size_t recordBytes);
  /// For a driver's destructor: waits, and drops all that refers to its state.
  void close();
  /// For a driver's `launch`, before it numbers one.
  absl::Status prepareToLaunch();

  virtual std::unique_ptr<Recording> createRecording() = 0;
  /// For the batch that last used the slot, or for a cancellation.
  virtual absl::Status wait(size_t slot) = 0;
  /// The error that a `FailureRecord` stands for, if any.
  virtual absl::Status explain(std::span<const char> failureRecord) const = 0;
  /// Changes whenever the recordings so far must not run again.
  virtual uint64_t getEpoch() const { return 0; }
  /// Should give the same addresses to calls that repeat.
  virtual absl::StatusOr<DeviceMemory> allocateResult(size_t size) {
    return device.allocate(size);
  }

  /// The driver sets these: memory of the host that the device can copy.
  std::array<char *, 2> staging{};

private:
  struct Cached {
    std::unique_ptr<Recording> recording;
    uint64_t lastUse = 0;
  };

  static uint64_t toAddress(const void *pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
  }

  absl::Status makeRoom(size_t stagedBytes, size_t words = 0,
                        size_t commands = 1);
  absl::StatusOr<char *> stage(Command::Kind kind, DeviceMemory memory);
  absl::Status fill(DeviceMemory memory, uint8_t byte);
  Recording &findRecording();
  absl::Status submit(bool waits);

  Device &device;
  Arena arena;
  /// The record has the counters after it (abi/Counters.h).
  DeviceMemory record, table;
  size_t recordBytes = 0;
  bool isRecordClear = false;

  Batch batch;
  size_t staged = 0;
  std::array<bool, 2> isBusy{};
  /// Memory of the device that is free, but that the batch may still use.
  std::vector<DeviceMemory> retired;

  std::vector<uint64_t> key;
  std::map<std::vector<uint64_t>, Cached> recordings;
  uint64_t batches = 0;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_STEP_H
