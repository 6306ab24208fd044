#ifndef TERCET_RUNTIME_TENSOR_TENSOR_H
#define TERCET_RUNTIME_TENSOR_TENSOR_H

#include "runtime/device/Device.h"
#include "runtime/tensor/ElementType.h"
#include "runtime/tensor/Shape.h"

#include <array>
#include <memory>

namespace tercet {

/// Holds a dense row-major value, or nothing. The value is in memory of a
/// device that no other tensor shares, or in memory borrowed from the caller,
/// or else in shards, each of which is a tensor.
class Tensor {
public:
  Tensor() = default;
  Tensor(Tensor &&other) noexcept { *this = std::move(other); }
  Tensor &operator=(Tensor &&other) noexcept;
  ~Tensor() { clear(); }

  /// Refers to `data`, which may have any alignment, without copying it.
  static absl::StatusOr<Tensor> borrow(const ElementType &type, Shape shape,
                                       void *data, size_t size);

  /// Likewise for memory of `device`, but it is copied there unless it is
  /// aligned and padded as the device's own is.
  static absl::StatusOr<Tensor> borrow(const ElementType &type, Shape shape,
                                       DeviceMemory memory,
                                       const std::shared_ptr<Device> &device);

  /// Takes over `memory`, which is from `owner`, or borrowed if that is null.
  /// `shape` has a valid rank and needs `size` bytes, at most `memory.size`.
  Tensor(const ElementType &type, Shape shape, size_t size, DeviceMemory memory,
         std::shared_ptr<Device> owner);

  /// `shards` are in row-major order, and are cut as Shards.h says.
  static absl::StatusOr<Tensor> join(Shape parts, std::vector<Tensor> shards);

  bool hasValue() const { return type != nullptr; }
  void clear();

  /// Needs a value. Without one, the shape and the contents are empty.
  const ElementType &getType() const { return *type; }
  Shape getShape() const { return {sizes.data(), rank}; }
  /// The value's bytes. Those of shards have no address.
  DeviceMemory getContents() const { return {memory.address, size}; }
  /// Null for host memory that is borrowed, and for shards.
  Device *getOwner() const { return owner.get(); }
  bool isBorrowed() const { return owner ? isBorrowedOnDevice : !isSharded(); }
  bool isOnHost() const {
    return owner ? owner->sharesHostMemory() : !isSharded();
  }

  bool isSharded() const { return !parts.empty(); }
  /// Into how many each dimension is cut. Empty unless it is sharded.
  Shape getParts() const { return parts; }
  std::span<Tensor> getShards() { return shards; }

  /// Gives the same memory another type and shape, as the constructor does.
  void reinterpret(const ElementType &newType, Shape shape, size_t newSize);

  /// Where the host can read the value without asking a device, or null.
  const char *findOnHost() const;
  /// `bytes` start with the value, or are empty if that is about to change.
  void setMirror(std::vector<char> bytes) { mirror = std::move(bytes); }

  absl::Status copyToHost(void *to) const;
  absl::StatusOr<Tensor> copyTo(const std::shared_ptr<Device> &device) const;
  /// `devices` has that of each shard.
  absl::StatusOr<Tensor>
  copyToShards(Shape newParts,
               std::span<const std::shared_ptr<Device>> devices) const;

private:
  /// Like `clear`, for when another tensor has taken the memory over.
  void abandon();
  absl::Status gatherShards(char *to) const;

  const ElementType *type = nullptr;
  size_t rank = 0;
  /// Inline, so that producing a tensor allocates nothing.
  std::array<int64_t, kMaxTensorRank> sizes{};
  size_t size = 0;
  /// The whole allocation, which may be longer than the value.
  DeviceMemory memory;
  std::shared_ptr<Device> owner;
  bool isBorrowedOnDevice = false;
  std::vector<char> mirror;
  std::vector<int64_t> parts;
  std::vector<Tensor> shards;
};

} // namespace tercet

#endif // TERCET_RUNTIME_TENSOR_TENSOR_H
