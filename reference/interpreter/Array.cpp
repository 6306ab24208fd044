#include "reference/interpreter/Array.h"

#include "reference/interpreter/Refusal.h"
#include "runtime/os/AvailableMemory.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tercet::reference {

namespace {
struct Bounds {
  double low, high;
};
struct Mark {
  State state : 2;
  bool mayBeNaN : 1;
};
} // namespace

struct Array::Storage {
  const uint8_t *bytes = nullptr;
  /// These two are empty if the bytes are borrowed, and then all are exact.
  std::vector<uint8_t> owned;
  std::vector<Mark> marks;
  /// Empty until an element is bounded.
  std::vector<Bounds> bounds;
  /// If set, all the rest is empty.
  std::function<Scalar(int64_t)> compute;
};

void requireMemory(size_t count, size_t size) {
  // Asking takes longer than a small allocation.
  constexpr size_t kSmall = size_t{16} << 20;
  if (count > kSmall / size && count > os::getAvailableMemory() / size)
    throw Refusal{.message = absl::StrCat(
                      "a tensor is too large: the reference cannot allocate ",
                      count, " elements"),
                  .code = absl::StatusCode::kResourceExhausted};
}

ScalarType getScalarType(const ElementType &type) {
  if (const FloatFormat *format = FloatFormat::find(type.name))
    return {format->width, format};
  if (type.name == "i2" || type.name == "u2")
    return {2};
  return {type.name == "bool" ? 1 : static_cast<int>(type.bits)};
}

std::string getName(ScalarType type) {
  if (type.format)
    return std::string(type.format->name);
  return type.width == 1 ? "bool" : absl::StrCat("i", type.width);
}

void unravel(int64_t offset, Shape shape, std::span<int64_t> index) {
  for (size_t d = shape.size(); d-- > 0; offset /= shape[d])
    index[d] = offset % shape[d];
}

void forEachIndex(Shape shape, absl::FunctionRef<void(Shape)> visit) {
  if (std::ranges::count(shape, 0) != 0)
    return;
  Sizes index(shape.size());
  for (size_t moved = 1; moved != 0;) {
    visit(index);
    for (moved = shape.size();
         moved != 0 && ++index[moved - 1] == shape[moved - 1]; --moved)
      index[moved - 1] = 0;
  }
}

Array::Array(ScalarType type, Sizes sizes)
    : type(type), shape(std::move(sizes)) {
  for (int64_t size : shape)
    if (size < 0)
      refuse("a size is negative: ", size);
  absl::StatusOr<size_t> elements = countBytes(8, shape);
  if (!elements.ok())
    refuse(elements.status().message());
  count = static_cast<int64_t>(*elements);
}

Array Array::borrow(ScalarType type, Sizes shape, const void *bytes) {
  Array array(type, std::move(shape));
  array.storage = std::make_shared<Storage>();
  array.storage->bytes = static_cast<const uint8_t *>(bytes);
  return array;
}

Array Array::borrow(const Tensor &tensor) {
  return borrow(getScalarType(tensor.getType()),
                {tensor.getShape().begin(), tensor.getShape().end()},
                tensor.getContents().address);
}

Array Array::defer(ScalarType type, Sizes shape,
                   std::function<Scalar(int64_t)> compute) {
  Array array = borrow(type, std::move(shape), nullptr);
  array.storage->compute = std::move(compute);
  return array;
}

bool Array::isBorrowed() const {
  return storage && storage->marks.empty() && !storage->compute;
}

bool Array::isDeferred() const { return storage && storage->compute; }

int Array::getStorageBits() const {
  return type.width == 4
             ? 4
             : std::max<int>(8, std::bit_ceil<unsigned>(type.width));
}

size_t Array::countStorageBytes() const {
  return (static_cast<size_t>(count) * getStorageBits() + 7) / 8;
}

int64_t Array::getOffset(Shape index) const {
  int64_t offset = 0;
  for (size_t d = 0; d < shape.size(); ++d)
    offset = offset * shape[d] + index[d];
  return offset;
}

template <typename Word>
static uint64_t load(const uint8_t *bytes, int64_t offset) {
  Word word = 0;
  std::memcpy(&word, bytes + offset * sizeof(Word), sizeof(Word));
  return word;
}

Scalar Array::get(int64_t offset) const {
  if (!storage)
    return Scalar().loosen(State::Unspecified);
  if (storage->compute)
    return storage->compute(offset);
  const uint8_t *bytes = storage->bytes;
  int width = type.width;
  uint64_t bits = width == 1    ? bytes[offset] != 0
                  : width == 4  ? bytes[offset / 2] >> offset % 2 * 4 & 15
                  : width <= 8  ? bytes[offset] & ((1 << width) - 1)
                  : width <= 16 ? load<uint16_t>(bytes, offset)
                  : width <= 32 ? load<uint32_t>(bytes, offset)
                                : load<uint64_t>(bytes, offset);
  Scalar value = Scalar::ofBits(type, bits);
  if (storage->marks.empty() || storage->marks[offset].state == State::Exact)
    return value;
  Mark mark = storage->marks[offset];
  if (mark.state != State::Bounded)
    return value.loosen(mark.state);
  auto [low, high] = storage->bounds[offset];
  return {value.integer, value.real, low, high, mark.mayBeNaN, mark.state};
}

void Array::makeWritable() {
  if (storage.use_count() == 1 && !storage->marks.empty())
    return;
  if (isDeferred()) {
    Array computed(type, shape);
    for (int64_t offset = 0; offset < count; ++offset)
      computed.set(offset, get(offset));
    *this = std::move(computed);
    return makeWritable();
  }
  bool hasBounds = storage && !storage->bounds.empty();
  requireMemory(count, (getStorageBits() + 7) / 8 + sizeof(Mark) +
                           (hasBounds ? sizeof(Bounds) : 0));
  auto copy = storage ? std::make_shared<Storage>(*storage)
                      : std::make_shared<Storage>();
  if (copy->marks.empty()) {
    copy->marks.assign(count,
                       {storage ? State::Exact : State::Unspecified, false});
    copy->owned.resize(countStorageBytes());
    if (storage)
      std::copy_n(storage->bytes, countStorageBytes(), copy->owned.begin());
  }
  copy->bytes = copy->owned.data();
  storage = std::move(copy);
}

void Array::set(int64_t offset, const Scalar &value) {
  makeWritable();
  uint64_t bits = value.getBits(type);
  if (type.width == 4) {
    uint8_t &pair = storage->owned[offset / 2];
    pair = offset % 2 == 0 ? (pair & 0xf0) | bits : (pair & 0x0f) | bits << 4;
  } else {
    int size = getStorageBits() / 8;
    std::memcpy(&storage->owned[offset * size], &bits, size);
  }
  storage->marks[offset] = {value.state, value.mayBeNaN};
  if (value.state != State::Bounded)
    return;
  if (storage->bounds.empty()) {
    requireMemory(count, sizeof(Bounds));
    storage->bounds.resize(count);
  }
  storage->bounds[offset] = {value.low, value.high};
}

Array Array::reshape(Sizes newShape) const {
  Array array(type, std::move(newShape));
  array.storage = storage;
  return array;
}

std::span<const char> Array::getBytes() {
  if (!storage || isDeferred())
    makeWritable();
  return {reinterpret_cast<const char *>(storage->bytes), countStorageBytes()};
}

Tensor Array::lend(const ElementType &elementType) {
  std::span<const char> bytes = getBytes();
  return {elementType,
          shape,
          bytes.size(),
          {const_cast<char *>(bytes.data()), bytes.size()},
          nullptr};
}

} // namespace tercet::reference
