#include "formats/Safetensors.h"

#include "formats/TypeNames.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <nlohmann/json.hpp>

#include <cstring>

namespace tercet::formats {

using nlohmann::json;

static constexpr char kMetadataKey[] = "__metadata__";

/// The sizes in `entry[key]`, if it is an array of them.
static std::optional<std::vector<int64_t>> getSizes(const json &entry,
                                                    const char *key) {
  auto array = entry.find(key);
  if (array == entry.end() || !array->is_array())
    return std::nullopt;
  std::vector<int64_t> sizes;
  for (const json &item : *array) {
    if (!item.is_number_unsigned() || item.get<uint64_t>() > INT64_MAX)
      return std::nullopt;
    sizes.push_back(item.get<int64_t>());
  }
  return sizes;
}

static bool hasSixBits(const ElementType &type) {
  return type.name.starts_with("f6E");
}

/// Copies 6-bit fields that lie `fromStep` bits apart to lie `toStep` apart.
static std::vector<char> respace(std::span<const char> from, size_t fromStep,
                                 size_t toStep) {
  size_t count = from.size() * 8 / fromStep;
  std::vector<char> to(count * toStep / 8);
  for (size_t i = 0; i < count; ++i)
    for (size_t bit = 0; bit < 6; ++bit) {
      size_t source = i * fromStep + bit, target = i * toStep + bit;
      if ((from[source / 8] >> source % 8 & 1) != 0)
        to[target / 8] = static_cast<char>(to[target / 8] | 1 << target % 8);
    }
  return to;
}

/// The format has no 4-bit integers, and no tensors that end within a byte.
static bool isExpressible(const Tensor &tensor) {
  const ElementType &type = tensor.getType();
  size_t bits = hasSixBits(type) ? 6 : type.bits;
  for (int64_t size : tensor.getShape())
    bits *= size;
  return !getNames(type).safetensors.empty() && bits % 8 == 0;
}

/// Such a tensor is stored as U8, with this key in the metadata for a string
/// like `{"shape":[3],"type":"i4"}`.
static std::string getRawKey(std::string_view name) {
  return absl::StrCat("tercet.", name);
}

static absl::Status reinterpretRaw(Tensor &tensor, const json &note) {
  json raw = note.is_string() ? json::parse(note.get_ref<const std::string &>(),
                                            nullptr, /*allow_exceptions=*/false)
                              : json();
  auto shape = getSizes(raw, "shape");
  auto name = raw.find("type");
  const ElementType *type =
      name != raw.end() && name->is_string()
          ? findElementType(name->get_ref<const std::string &>())
          : nullptr;
  if (!shape || !type)
    return absl::DataLossError(
        "the type and shape in its metadata are corrupt");
  DeviceMemory data = tensor.getContents();
  ABSL_ASSIGN_OR_RETURN(tensor,
                        Tensor::borrow(*type, *shape, data.address, data.size));
  return absl::OkStatus();
}

static absl::Status refuseHeader() {
  return absl::DataLossError("its header is corrupt");
}

/// Leaves the data in `rest`.
static absl::StatusOr<json> takeHeader(std::span<const char> &rest) {
  uint64_t length = 0;
  if (rest.size() >= sizeof(length))
    std::memcpy(&length, rest.data(), sizeof(length));
  if (length == 0 || length > rest.size() - sizeof(length))
    return absl::DataLossError("it is truncated, or not a safetensors file");
  std::span<const char> text = rest.subspan(sizeof(length), length);
  rest = rest.subspan(sizeof(length) + length);
  json header = json::parse(text.begin(), text.end(), nullptr,
                            /*allow_exceptions=*/false);
  if (!header.is_object())
    return refuseHeader();
  return absl::StatusOr<json>(std::in_place, std::move(header));
}

/// The size of its data is yet to be checked against its shape.
static absl::StatusOr<StoredTensor> readEntry(const json &entry,
                                              std::span<const char> data) {
  auto shape = getSizes(entry, "shape");
  auto range = getSizes(entry, "data_offsets");
  auto dtype = entry.find("dtype");
  if (!shape || !range || range->size() != 2 ||
      range->front() > range->back() || dtype == entry.end() ||
      !dtype->is_string())
    return refuseHeader();
  const auto &typeName = dtype->get_ref<const std::string &>();
  const ElementType *type = findTypeNamed(&TypeNames::safetensors, typeName);
  if (!type)
    return absl::InvalidArgumentError(absl::StrCat(
        "its element type ", quote(typeName), " is not supported"));
  if (range->back() > std::ssize(data))
    return absl::DataLossError(
        absl::StrCat("it is truncated: expected ", range->back(),
                     " bytes of data, got ", data.size()));
  return StoredTensor{type->name, *std::move(shape),
                      data.first(range->back()).subspan(range->front())};
}

absl::StatusOr<StoredTensors> listSafetensors(std::span<const char> file) {
  ABSL_ASSIGN_OR_RETURN(json header, takeHeader(file));
  header.erase(kMetadataKey);
  StoredTensors tensors;
  for (const auto &[name, entry] : header.items()) {
    ABSL_ASSIGN_OR_RETURN(StoredTensor tensor, readEntry(entry, file));
    if (countBytes(findElementType(tensor.type)->bits, tensor.shape) !=
        absl::StatusOr<size_t>(tensor.data.size()))
      return absl::DataLossError(absl::StrCat(
          "the data of tensor ", quote(name), " does not fit its shape"));
    tensors.emplace(name, std::move(tensor));
  }
  return tensors;
}

absl::Status parseSafetensors(HostTensor &host, std::string_view name) {
  std::span<char> file = host.file.getBytes();
  std::span<const char> rest = file;
  ABSL_ASSIGN_OR_RETURN(json header, takeHeader(rest));
  json metadata = std::move(header[kMetadataKey]);
  header.erase(kMetadataKey);
  auto entry = header.size() == 1 ? header.begin() : header.find(name);
  if (entry == header.end())
    return absl::NotFoundError(absl::StrCat("it holds ", header.size(),
                                            " tensors and none is called ",
                                            quote(name)));

  ABSL_ASSIGN_OR_RETURN(StoredTensor stored, readEntry(*entry, rest));
  const ElementType *type = findElementType(stored.type);
  std::span<char> data =
      file.subspan(stored.data.data() - file.data(), stored.data.size());
  if (hasSixBits(*type)) {
    host.converted = respace(data, 6, 8);
    data = host.converted;
  }
  ABSL_ASSIGN_OR_RETURN(host.tensor, Tensor::borrow(*type, stored.shape,
                                                    data.data(), data.size()));
  auto note = metadata.find(getRawKey(entry.key()));
  return note == metadata.end() ? absl::OkStatus()
                                : reinterpretRaw(host.tensor, *note);
}

std::string makeSafetensorsHeader(const Tensor &tensor, std::string_view name,
                                  std::span<const char> &data,
                                  std::vector<char> &storage) {
  if (name == kMetadataKey)
    name = "tensor";
  const ElementType &type = tensor.getType();
  json header;
  if (isExpressible(tensor)) {
    if (hasSixBits(type)) {
      storage = respace(data, 8, 6);
      data = storage;
    }
    header[name] = {{"dtype", getNames(type).safetensors},
                    {"shape", tensor.getShape()}};
  } else {
    header[name] = {{"dtype", "U8"}, {"shape", json::array({data.size()})}};
    header[kMetadataKey][getRawKey(name)] =
        json{{"type", type.name}, {"shape", tensor.getShape()}}.dump();
  }
  header[name]["data_offsets"] = {0, data.size()};
  std::string text =
      header.dump(-1, ' ', false, json::error_handler_t::replace);
  // The elements start at a multiple of 64.
  text.append(-(sizeof(uint64_t) + text.size()) % 64, ' ');
  uint64_t length = text.size();
  return std::string(reinterpret_cast<const char *>(&length), sizeof(length)) +
         text;
}

} // namespace tercet::formats
