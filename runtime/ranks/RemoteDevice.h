#ifndef TERCET_RUNTIME_RANKS_REMOTEDEVICE_H
#define TERCET_RUNTIME_RANKS_REMOTEDEVICE_H

#include "runtime/device/Device.h"
#include "runtime/ranks/Messages.h"

namespace tercet::ranks {

/// Rank 0's hold on a session that the other ranks have open. It lasts as long
/// as its own session, or any tensor on one of its devices.
class Lease {
public:
  explicit Lease(Job &job);
  Lease(const Lease &) = delete;
  ~Lease();

  /// Gives the first of so many numbers that no tensor has had.
  static uint64_t numberTensors(size_t count);

  // These need the job's `conversation`.

  /// Fails if MPI has ended.
  absl::Status request(int rank, message::ActionUnion action);
  absl::StatusOr<message::ReplyT> awaitReply(int rank);

  /// On any thread. It takes effect with the next request, or at once if the
  /// tensor is large and no call is under way.
  void free(int rank, DeviceMemory memory);

  Job &job;
  std::atomic<bool> isCalling = false;

private:
  uint64_t session;
  std::mutex freeing;
  /// By rank.
  std::vector<std::vector<uint64_t>> freed;
};

/// Stands on rank 0 for another rank's device. It only holds tensors, and an
/// address is a tensor's number.
class RemoteDevice final : public Device {
public:
  RemoteDevice(std::shared_ptr<Lease> lease, int rank, size_t logicalDevice,
               std::string description)
      : lease(std::move(lease)), rank(rank), logicalDevice(logicalDevice),
        description(std::move(description)) {}

  std::string describe() const override;
  bool sharesHostMemory() const override { return false; }

  /// The memory comes with the upload that follows.
  absl::StatusOr<DeviceMemory> allocate(size_t size) override;
  void free(DeviceMemory memory) override { lease->free(rank, memory); }
  absl::Status upload(const void *from, DeviceMemory to) override;
  absl::Status download(DeviceMemory from, void *to) override;

  absl::StatusOr<std::unique_ptr<Kernels>> load(const artifact::Executable &,
                                                size_t) override;
  absl::StatusOr<std::unique_ptr<Queue>> createQueue() override;

private:
  std::shared_ptr<Lease> lease;
  int rank;
  size_t logicalDevice;
  std::string description;
};

template <typename Action>
message::ActionUnion wrap(Action action) {
  message::ActionUnion wrapped;
  wrapped.Set(std::move(action));
  return wrapped;
}

} // namespace tercet::ranks

#endif // TERCET_RUNTIME_RANKS_REMOTEDEVICE_H
