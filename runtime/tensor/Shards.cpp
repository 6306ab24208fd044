// Cuts a tensor into shards, and joins them.

#include "runtime/tensor/Shards.h"

#include "runtime/tensor/Tensor.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet {

ShardBox::ShardBox(Shape whole, Shape parts, size_t number)
    : starts(whole.size()), sizes(whole.size()) {
  auto rest = static_cast<int64_t>(number);
  for (size_t d = whole.size(); d-- > 0; rest /= parts[d]) {
    int64_t part = rest % parts[d];
    int64_t each = whole[d] / parts[d], extra = whole[d] % parts[d];
    starts[d] = each * part + std::min(extra, part);
    sizes[d] = each + (part < extra);
  }
}

/// Gives `copy` each run of elements that is contiguous in the whole tensor:
/// where it starts there and in the shard, and its length.
static void forEachRun(Shape whole, const ShardBox &box, auto copy) {
  if (std::ranges::count(box.sizes, 0) != 0)
    return;
  // The dimensions after `last` are not cut.
  size_t last = whole.size() - 1;
  int64_t inner = 1, runs = 1;
  for (; last > 0 && box.sizes[last] == whole[last]; --last)
    inner *= whole[last];
  for (size_t d = 0; d < last; ++d)
    runs *= box.sizes[d];
  int64_t length = box.sizes[last] * inner;
  for (int64_t run = 0; run < runs; ++run) {
    int64_t offset = box.starts[last] * inner, stride = whole[last] * inner,
            rest = run;
    for (size_t d = last; d-- > 0; stride *= whole[d]) {
      offset += (box.starts[d] + rest % box.sizes[d]) * stride;
      rest /= box.sizes[d];
    }
    copy(offset, run * length, length);
  }
}

/// Elements that share bytes are added to what is there, which must be 0.
static void copyElements(int64_t bits, const char *from, int64_t first,
                         char *to, int64_t place, int64_t count) {
  if (bits >= 8) {
    int64_t bytes = bits / 8;
    std::copy_n(from + first * bytes, count * bytes, to + place * bytes);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    int64_t source = (first + i) * bits, target = (place + i) * bits;
    int element = (static_cast<uint8_t>(from[source / 8]) >> source % 8) &
                  ((1 << bits) - 1);
    to[target / 8] = static_cast<char>(to[target / 8] | element << target % 8);
  }
}

/// `staging` holds the bytes, unless the host has them already.
static absl::StatusOr<const char *> readOnHost(const Tensor &tensor,
                                               std::vector<char> &staging) {
  if (const char *bytes = tensor.findOnHost())
    return bytes;
  staging.resize(tensor.getContents().size);
  ABSL_RETURN_IF_ERROR(tensor.copyToHost(staging.data()));
  return staging.data();
}

absl::StatusOr<Tensor> Tensor::join(Shape parts, std::vector<Tensor> shards) {
  std::vector<int64_t> shape(parts.size());
  for (size_t d = parts.size(), stride = 1; d-- > 0; stride *= parts[d])
    for (int64_t part = 0; part < parts[d]; ++part)
      shape[d] += shards[part * stride].getShape()[d];
  for (size_t i = 0; i < shards.size(); ++i)
    if (!std::ranges::equal(shards[i].getShape(),
                            ShardBox(shape, parts, i).sizes))
      return absl::InternalError(
          "a shard has the wrong shape; this is a fault in Tercet");
  const ElementType &element = shards.front().getType();
  ABSL_ASSIGN_OR_RETURN(size_t bytes, countBytes(element.bits, shape));
  Tensor whole(element, shape, bytes, {}, nullptr);
  whole.parts.assign(parts.begin(), parts.end());
  whole.shards = std::move(shards);
  return whole;
}

absl::Status Tensor::gatherShards(char *to) const {
  if (type->bits < 8)
    std::fill_n(to, size, 0);
  std::vector<char> staging;
  for (size_t i = 0; i < shards.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const char *from, readOnHost(shards[i], staging));
    forEachRun(getShape(), ShardBox(getShape(), parts, i),
               [&](int64_t inWhole, int64_t inShard, int64_t count) {
                 copyElements(type->bits, from, inShard, to, inWhole, count);
               });
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor>
Tensor::copyToShards(Shape newParts,
                     std::span<const std::shared_ptr<Device>> devices) const {
  std::vector<char> staging, cut;
  ABSL_ASSIGN_OR_RETURN(const char *from, readOnHost(*this, staging));
  std::vector<Tensor> copies(devices.size());
  for (size_t i = 0; i < copies.size(); ++i) {
    ShardBox box(getShape(), newParts, i);
    ABSL_ASSIGN_OR_RETURN(size_t bytes, countBytes(type->bits, box.sizes));
    cut.assign(bytes, 0);
    forEachRun(
        getShape(), box, [&](int64_t inWhole, int64_t inShard, int64_t count) {
          copyElements(type->bits, from, inWhole, cut.data(), inShard, count);
        });
    ABSL_ASSIGN_OR_RETURN(
        copies[i], Tensor(*type, box.sizes, bytes, {cut.data(), bytes}, nullptr)
                       .copyTo(devices[i]));
  }
  return join(newParts, std::move(copies));
}

} // namespace tercet
