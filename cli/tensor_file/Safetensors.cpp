#include "cli/tensor_file/Safetensors.h"

#include "cli/tensor_file/TypeNames.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <nlohmann/json.hpp>

#include <cstring>

namespace tercet::cli {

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

absl::Status parseSafetensors(HostTensor &host, std::string_view name) {
  std::span<char> rest = host.file.getBytes();
  uint64_t length = 0;
  if (rest.size() >= sizeof(length))
    std::memcpy(&length, rest.data(), sizeof(length));
  if (length == 0 || length > rest.size() - sizeof(length))
    return absl::DataLossError("it is truncated, or not a safetensors file");
  std::span<char> text = rest.subspan(sizeof(length), length);
  rest = rest.subspan(sizeof(length) + length);

  absl::Status corrupt = absl::DataLossError("its header is corrupt");
  json header = json::parse(text.begin(), text.end(), nullptr,
                            /*allow_exceptions=*/false);
  if (!header.is_object())
    return corrupt;
  header.erase(kMetadataKey);
  auto entry = header.size() == 1 ? header.begin() : header.find(name);
  if (entry == header.end())
    return absl::NotFoundError(absl::StrCat("it holds ", header.size(),
                                            " tensors and none is called ",
                                            quote(name)));

  auto shape = getSizes(*entry, "shape");
  auto range = getSizes(*entry, "data_offsets");
  auto dtype = entry->find("dtype");
  if (!shape || !range || range->size() != 2 ||
      range->front() > range->back() || dtype == entry->end() ||
      !dtype->is_string())
    return corrupt;
  const auto &typeName = dtype->get_ref<const std::string &>();
  const ElementType *type = findTypeNamed(&TypeNames::safetensors, typeName);
  if (!type)
    return absl::InvalidArgumentError(absl::StrCat(
        "its element type ", quote(typeName), " is not supported"));
  if (range->back() > std::ssize(rest))
    return absl::DataLossError(
        absl::StrCat("it is truncated: expected ", range->back(),
                     " bytes of data, got ", rest.size()));
  ABSL_ASSIGN_OR_RETURN(
      host.tensor, Tensor::borrow(*type, *shape, rest.data() + range->front(),
                                  range->back() - range->front()));
  return absl::OkStatus();
}

std::string makeSafetensorsHeader(const Tensor &tensor, std::string_view name) {
  json header;
  header[name == kMetadataKey ? "tensor" : name] = {
      {"dtype", getNames(tensor.getType()).safetensors},
      {"shape", tensor.getShape()},
      {"data_offsets", {0, tensor.getContents().size}}};
  std::string text =
      header.dump(-1, ' ', false, json::error_handler_t::replace);
  // The elements start at a multiple of 64.
  text.append(-(sizeof(uint64_t) + text.size()) % 64, ' ');
  uint64_t length = text.size();
  return std::string(reinterpret_cast<const char *>(&length), sizeof(length)) +
         text;
}

} // namespace tercet::cli
