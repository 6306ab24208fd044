#include "runtime/ranks/RemoteDevice.h"

#include "absl/status/status_macros.h"

namespace tercet::ranks {

Lease::Lease(Job &job)
    : job(job), session(numberTensors(1)), freed(job.getSize()) {}

Lease::~Lease() {
  if (!job.isOpen())
    return;
  std::scoped_lock lock(job.conversation);
  for (int rank = 1; rank < job.getSize(); ++rank)
    request(rank, wrap(message::CloseT())).IgnoreError();
}

uint64_t Lease::numberTensors(size_t count) {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(count);
}

absl::Status Lease::request(int rank, message::ActionUnion action) {
  ABSL_RETURN_IF_ERROR(Job::join().status());
  message::RequestT request;
  request.session = session;
  request.action = std::move(action);
  {
    std::scoped_lock lock(freeing);
    request.freed.swap(freed[rank]);
  }
  send(job, rank, Tag::Request, request);
  return absl::OkStatus();
}

absl::StatusOr<message::ReplyT> Lease::awaitReply(int rank) {
  if (job.awaitMessage(rank) != Tag::Reply)
    return reportExit(rank);
  auto reply = take<message::ReplyT>(job, rank);
  ABSL_RETURN_IF_ERROR(unpack(*reply.status)).SetPrepend()
      << "rank " << rank << ": ";
  return reply;
}

void Lease::free(int rank, DeviceMemory memory) {
  constexpr size_t kLarge = size_t{1} << 20;
  if (!job.isOpen())
    return;
  {
    std::scoped_lock lock(freeing);
    freed[rank].push_back(reinterpret_cast<uint64_t>(memory.address));
  }
  std::unique_lock lock(job.conversation, std::try_to_lock);
  if (lock && !isCalling && memory.size >= kLarge)
    request(rank, {}).IgnoreError();
}

std::string RemoteDevice::describe() const {
  return absl::StrCat(description, ", on rank ", rank);
}

absl::StatusOr<DeviceMemory> RemoteDevice::allocate(size_t size) {
  return DeviceMemory{reinterpret_cast<void *>(Lease::numberTensors(1)), size};
}

absl::Status RemoteDevice::upload(const void *from, DeviceMemory to) {
  const auto *first = static_cast<const uint8_t *>(from);
  Bytes bytes(first, first + to.size);
  message::UploadT upload;
  upload.device = logicalDevice;
  upload.tensor = reinterpret_cast<uint64_t>(to.address);
  upload.size = to.size;
  std::scoped_lock lock(lease->job.conversation);
  ABSL_RETURN_IF_ERROR(lease->request(rank, wrap(upload)));
  lease->job.send(rank, Tag::Data, std::move(bytes));
  return lease->awaitReply(rank).status();
}

absl::Status RemoteDevice::download(DeviceMemory from, void *to) {
  message::DownloadT download;
  download.tensor = reinterpret_cast<uint64_t>(from.address);
  std::scoped_lock lock(lease->job.conversation);
  ABSL_RETURN_IF_ERROR(lease->request(rank, wrap(download)));
  ABSL_RETURN_IF_ERROR(lease->awaitReply(rank).status());
  lease->job.takeData(rank, {static_cast<uint8_t *>(to), from.size});
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Kernels>>
RemoteDevice::load(const artifact::Executable &, size_t) {
  return absl::InternalError("only its own rank loads a device's kernels");
}

absl::StatusOr<std::unique_ptr<Queue>> RemoteDevice::createQueue() {
  return absl::InternalError("only its own rank gives a device work");
}

} // namespace tercet::ranks
