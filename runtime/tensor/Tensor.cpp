#include "runtime/tensor/Tensor.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet {

Tensor::Tensor(const ElementType &type, Shape shape, size_t size,
               DeviceMemory memory, std::shared_ptr<Device> owner)
    : memory(memory), owner(std::move(owner)) {
  reinterpret(type, shape, size);
}

void Tensor::reinterpret(const ElementType &newType, Shape shape,
                         size_t newSize) {
  type = &newType;
  rank = shape.size();
  size = newSize;
  mirror.clear();
  std::ranges::copy(shape, sizes.begin());
}

Tensor &Tensor::operator=(Tensor &&other) noexcept {
  if (this == &other)
    return *this;
  clear();
  type = other.type;
  rank = other.rank;
  std::ranges::copy(other.getShape(), sizes.begin());
  size = other.size;
  memory = other.memory;
  owner = std::move(other.owner);
  isBorrowedOnDevice = other.isBorrowedOnDevice;
  mirror = std::move(other.mirror);
  parts = std::move(other.parts);
  shards = std::move(other.shards);
  other.abandon();
  return *this;
}

absl::StatusOr<Tensor> Tensor::borrow(const ElementType &type, Shape shape,
                                      void *data, size_t size) {
  if (shape.size() > kMaxTensorRank)
    return absl::InvalidArgumentError(absl::StrCat(
        "rank ", shape.size(), " is past the limit of ", kMaxTensorRank));
  ABSL_ASSIGN_OR_RETURN(size_t needed, countBytes(type.bits, shape));
  if (size != needed)
    return absl::InvalidArgumentError(absl::StrCat(
        type.name, formatShape(shape), " takes ", needed, " bytes, got ", size,
        size < needed ? "; the data is truncated" : ""));
  if (!data && size != 0)
    return absl::InvalidArgumentError("the tensor's data is null");
  return Tensor(type, shape, size, {data, size}, nullptr);
}

absl::StatusOr<Tensor> Tensor::borrow(const ElementType &type, Shape shape,
                                      DeviceMemory memory,
                                      const std::shared_ptr<Device> &device) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                        borrow(type, shape, memory.address, memory.size));
  // Kernels may touch the whole of the last word.
  if (memory.size != 0 && memory.size % 4 == 0 &&
      reinterpret_cast<uintptr_t>(memory.address) % 64 == 0) {
    tensor.owner = device;
    tensor.isBorrowedOnDevice = true;
    return tensor;
  }
  ABSL_ASSIGN_OR_RETURN(DeviceMemory own, device->allocate(memory.size));
  Tensor copy(type, shape, memory.size, own, device);
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Queue> queue, device->createQueue());
  ABSL_RETURN_IF_ERROR(queue->copy(memory, own.address));
  ABSL_RETURN_IF_ERROR(queue->finish());
  return copy;
}

void Tensor::clear() {
  if (owner && !isBorrowedOnDevice)
    owner->free(memory);
  abandon();
}

void Tensor::abandon() {
  type = nullptr;
  rank = size = 0;
  memory = {};
  owner.reset();
  isBorrowedOnDevice = false;
  mirror.clear();
  parts.clear();
  shards.clear();
}

const char *Tensor::findOnHost() const {
  return isOnHost()       ? static_cast<const char *>(memory.address)
         : mirror.empty() ? nullptr
                          : mirror.data();
}

absl::Status Tensor::copyToHost(void *to) const {
  if (isSharded())
    return gatherShards(static_cast<char *>(to));
  if (owner && mirror.empty())
    return owner->download(getContents(), to);
  std::copy_n(findOnHost(), size, static_cast<char *>(to));
  return absl::OkStatus();
}

absl::StatusOr<Tensor>
Tensor::copyTo(const std::shared_ptr<Device> &device) const {
  ABSL_ASSIGN_OR_RETURN(DeviceMemory allocated, device->allocate(size));
  Tensor copy(*type, getShape(), size, allocated, device);
  const void *source = memory.address;
  std::vector<char> staging;
  if (!isOnHost()) {
    staging.resize(size);
    ABSL_RETURN_IF_ERROR(copyToHost(staging.data()));
    source = staging.data();
  }
  ABSL_RETURN_IF_ERROR(device->upload(source, copy.getContents()));
  return copy;
}

} // namespace tercet
