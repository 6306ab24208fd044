#include "formats/Gguf.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tercet::formats {
namespace {

struct TensorType {
  uint32_t code;
  std::string_view name;
  /// Of a block. Both are 0 for a type that is known only by name.
  uint64_t elements = 0, bytes = 0;
};

constexpr TensorType kTensorTypes[] = {
    {0, "f32", 1, 4},       {1, "f16", 1, 2},       {30, "bf16", 1, 2},
    {2, "Q4_0", 32, 18},    {3, "Q4_1", 32, 20},    {6, "Q5_0", 32, 22},
    {7, "Q5_1", 32, 24},    {8, "Q8_0", 32, 34},    {12, "Q4_K", 256, 144},
    {13, "Q5_K", 256, 176}, {14, "Q6_K", 256, 210}, {39, "MXFP4", 32, 17},
    {10, "Q2_K"},           {11, "Q3_K"},           {16, "IQ2_XXS"},
    {17, "IQ2_XS"},         {18, "IQ3_XXS"},        {19, "IQ1_S"},
    {20, "IQ4_NL"},         {21, "IQ3_S"},          {22, "IQ2_S"},
    {23, "IQ4_XS"},         {29, "IQ1_M"},          {34, "TQ1_0"},
    {35, "TQ2_0"}};

enum ValueType : uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

constexpr uint32_t kMaxRank = 4;
constexpr int kMaxNesting = 8;
constexpr int64_t kUsualAlignment = 32;

/// Gives zeros once it has run out of bytes.
struct Reader {
  std::string_view take(uint64_t count) {
    isShort |= count > rest.size();
    if (isShort)
      return {};
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }

  template <typename Number>
  Number read() {
    Number number{};
    if (std::string_view bytes = take(sizeof(number)); !isShort)
      std::memcpy(&number, bytes.data(), sizeof(number));
    return number;
  }

  std::string_view readString() { return take(read<uint64_t>()); }

  absl::Status check() const {
    return isShort ? absl::DataLossError("it is truncated within its header")
                   : absl::OkStatus();
  }

  std::string_view rest;
  bool isShort = false;
};

absl::StatusOr<Gguf::Value> readValue(Reader &in, uint32_t type, int nesting) {
  switch (type) {
  case kU8:
    return int64_t{in.read<uint8_t>()};
  case kI8:
    return int64_t{in.read<int8_t>()};
  case kU16:
    return int64_t{in.read<uint16_t>()};
  case kI16:
    return int64_t{in.read<int16_t>()};
  case kU32:
    return int64_t{in.read<uint32_t>()};
  case kI32:
    return int64_t{in.read<int32_t>()};
  case kU64:
  case kI64:
    return in.read<int64_t>();
  case kF32:
    return double{in.read<float>()};
  case kF64:
    return in.read<double>();
  case kBool:
    return in.read<uint8_t>() != 0;
  case kString:
    return in.readString();
  case kArray:
    break;
  default:
    return absl::DataLossError(
        absl::StrCat("its metadata has a value of the unknown type ", type));
  }
  if (nesting == kMaxNesting)
    return absl::DataLossError("its arrays are nested too deeply");
  auto itemType = in.read<uint32_t>();
  for (auto left = in.read<uint64_t>(); left > 0 && !in.isShort; --left)
    ABSL_RETURN_IF_ERROR(readValue(in, itemType, nesting + 1).status());
  return Gguf::Array{};
}

/// A tensor whose data has yet to be found.
struct Entry {
  std::string_view name;
  StoredTensor tensor;
  uint64_t offset = 0, bytes = 0;
};

absl::StatusOr<Entry> readEntry(Reader &in) {
  Entry entry{in.readString()};
  auto refuse = [&](const auto &...why) {
    return absl::InvalidArgumentError(
        absl::StrCat("tensor ", quote(entry.name), " ", why...));
  };
  auto rank = in.read<uint32_t>();
  if (rank > kMaxRank)
    return refuse("has rank ", rank);
  std::vector<int64_t> &shape = entry.tensor.shape;
  while (shape.size() < rank)
    shape.insert(shape.begin(), in.read<int64_t>());
  auto code = in.read<uint32_t>();
  entry.offset = in.read<uint64_t>();
  ABSL_RETURN_IF_ERROR(in.check());

  const auto *type = std::ranges::find(kTensorTypes, code, &TensorType::code);
  if (type == std::end(kTensorTypes))
    return refuse("has the unknown type ", code);
  if (type->bytes == 0)
    return refuse("has the type ", type->name, ", which is not supported");
  uint64_t count = 1;
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(count, size, &count))
      return refuse("has a size that overflows 64 bits");
  if ((shape.empty() ? 1 : shape.back()) % type->elements != 0)
    return refuse("has rows that are not whole blocks of ", type->name);
  if (__builtin_mul_overflow(count / type->elements, type->bytes, &entry.bytes))
    return refuse("has a size that overflows 64 bits");
  entry.tensor.type = type->name;
  return entry;
}

absl::StatusOr<uint64_t> getAlignment(const Gguf &gguf) {
  auto found = gguf.metadata.find("general.alignment");
  const int64_t *alignment = found == gguf.metadata.end()
                                 ? &kUsualAlignment
                                 : std::get_if<int64_t>(&found->second);
  if (!alignment || !std::has_single_bit(static_cast<uint64_t>(*alignment)))
    return absl::DataLossError("its alignment is not a power of two");
  return *alignment;
}

} // namespace

absl::StatusOr<Gguf> parseGguf(std::span<const char> file) {
  Reader in{{file.data(), file.size()}};
  if (in.take(4) != "GGUF")
    return absl::DataLossError("it is not a GGUF file");
  auto version = in.read<uint32_t>();
  auto tensors = in.read<uint64_t>(), settings = in.read<uint64_t>();
  ABSL_RETURN_IF_ERROR(in.check());
  if (version != 2 && version != 3)
    return absl::InvalidArgumentError(
        absl::StrCat("its version is ", version,
                     "; expected 2 or 3, in little-endian order"));

  Gguf gguf;
  for (; settings > 0; --settings) {
    std::string_view key = in.readString();
    ABSL_ASSIGN_OR_RETURN(Gguf::Value value,
                          readValue(in, in.read<uint32_t>(), 0));
    ABSL_RETURN_IF_ERROR(in.check());
    if (!gguf.metadata.emplace(key, value).second)
      return absl::DataLossError(
          absl::StrCat("it gives ", quote(key), " twice"));
  }
  std::vector<Entry> entries;
  for (; tensors > 0; --tensors) {
    ABSL_ASSIGN_OR_RETURN(entries.emplace_back(), readEntry(in));
  }

  ABSL_ASSIGN_OR_RETURN(uint64_t alignment, getAlignment(gguf));
  size_t header = file.size() - in.rest.size();
  std::span<const char> data =
      file.subspan(std::min(file.size(), header + -header % alignment));
  for (auto &[name, tensor, offset, bytes] : entries) {
    if (offset > data.size() || bytes > data.size() - offset)
      return absl::DataLossError(absl::StrCat("it is truncated: tensor ",
                                              quote(name),
                                              " ends after the file does"));
    tensor.data = data.subspan(offset, bytes);
    if (!gguf.tensors.emplace(name, std::move(tensor)).second)
      return absl::DataLossError(
          absl::StrCat("it gives ", quote(name), " twice"));
  }
  return gguf;
}

} // namespace tercet::formats
