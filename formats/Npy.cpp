#include "formats/Npy.h"

#include "formats/TypeNames.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

namespace tercet::formats {

static constexpr std::string_view kMagic = "\x93NUMPY";

namespace {

struct Header {
  std::string_view descriptor;
  bool isFortranOrder;
  std::vector<int64_t> shape;
};

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  std::optional<Header> parse() {
    std::optional<std::string_view> descriptor;
    std::optional<bool> isFortranOrder;
    std::optional<std::vector<int64_t>> shape;
    bool isValid = parseList("{", "}", [&] {
      std::optional<std::string_view> key = parseString();
      if (!consume(":"))
        return false;
      if (key == "descr")
        return (descriptor = parseString()).has_value();
      if (key == "shape")
        return parseShape(shape.emplace());
      return key == "fortran_order" &&
             (isFortranOrder.emplace(consume("True")) || consume("False"));
    });
    if (!isValid || !descriptor || !isFortranOrder || !shape ||
        !absl::StripAsciiWhitespace(rest).empty())
      return std::nullopt;
    return Header{*descriptor, *isFortranOrder, *std::move(shape)};
  }

private:
  bool consume(std::string_view token) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    return absl::ConsumePrefix(&rest, token);
  }

  template <typename ParseItem>
  bool parseList(std::string_view open, std::string_view close,
                 ParseItem parseItem) {
    if (!consume(open))
      return false;
    while (!consume(close)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  std::optional<std::string_view> parseString() {
    for (std::string_view mark : {"'", "\""}) {
      if (!consume(mark))
        continue;
      std::string_view text = rest.substr(0, rest.find(mark));
      rest.remove_prefix(text.size());
      return consume(mark) ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  bool parseShape(std::vector<int64_t> &shape) {
    return parseList("(", ")", [&] {
      auto [end, error] = std::from_chars(
          rest.data(), rest.data() + rest.size(), shape.emplace_back());
      rest.remove_prefix(end - rest.data());
      // Python 2 marked its long integers.
      consume("L");
      return error == std::errc();
    });
  }

  std::string_view rest;
};

} // namespace

/// Takes the header off the front of `bytes`.
static absl::StatusOr<Header> takeHeader(std::string_view &bytes) {
  absl::Status truncated = absl::DataLossError("its header is truncated");
  if (!absl::ConsumePrefix(&bytes, kMagic))
    return absl::DataLossError("it is not a NumPy array file");
  if (bytes.size() < 6)
    return truncated;
  int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3)
    return absl::FailedPreconditionError(absl::StrCat(
        "it has format version ", version, "; 1, 2 and 3 are supported"));
  size_t lengthSize = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 2, lengthSize);
  bytes.remove_prefix(2 + lengthSize);
  if (length > bytes.size())
    return truncated;
  std::string_view text = bytes.substr(0, length);
  bytes.remove_prefix(length);
  if (std::optional<Header> header = HeaderParser(text).parse())
    return *std::move(header);
  return absl::DataLossError(
      "its header is corrupt, or not that of an array of numbers: " +
      quote(absl::StripAsciiWhitespace(text)));
}

static std::vector<char> toRowMajor(std::span<const char> from, Shape shape,
                                    size_t width) {
  std::vector<char> to(from.size());
  std::vector<size_t> strides(shape.size());
  for (size_t d = 0, stride = width; d < shape.size(); stride *= shape[d++])
    strides[d] = stride;
  std::vector<int64_t> index(shape.size());
  size_t source = 0;
  for (size_t target = 0; target < to.size(); target += width) {
    std::memcpy(&to[target], &from[source], width);
    for (size_t d = shape.size(); d-- > 0;) {
      source += strides[d];
      if (++index[d] < shape[d])
        break;
      source -= strides[d] * std::exchange(index[d], 0);
    }
  }
  return to;
}

absl::Status parseNpy(HostTensor &host) {
  std::span<char> file = host.file.getBytes();
  std::string_view rest(file.data(), file.size());
  ABSL_ASSIGN_OR_RETURN(Header header, takeHeader(rest));

  std::string_view name = header.descriptor;
  bool isBigEndian = name.starts_with('>');
  if (name.find_first_of("<>|=") == 0)
    name.remove_prefix(1);
  const ElementType *type = findTypeNamed(&TypeNames::numpy, name);
  if (!type)
    return absl::InvalidArgumentError(absl::StrCat(
        "its element type ", quote(header.descriptor),
        " is not supported; use .safetensors for a type that NumPy lacks"));

  std::span<char> data = file.last(rest.size());
  auto borrow = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(
        host.tensor,
        Tensor::borrow(*type, header.shape, data.data(), data.size()));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(borrow());
  size_t width = type->bits / 8;
  if (header.isFortranOrder) {
    host.converted = toRowMajor(data, header.shape, width);
    data = host.converted;
  }
  if (isBigEndian)
    for (size_t offset = 0; offset < data.size(); offset += width)
      std::ranges::reverse(data.subspan(offset, width));
  return borrow();
}

std::string makeNpyHeader(const Tensor &tensor) {
  const ElementType &type = tensor.getType();
  std::string text = absl::StrCat(
      "{'descr': '", type.bits == 8 ? "|" : "<", getNames(type).numpy,
      "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(tensor.getShape(), ", "),
      tensor.getShape().size() == 1 ? ",), }" : "), }");
  // The elements start at a multiple of 64, after a newline.
  text.append(-(kMagic.size() + 4 + text.size() + 1) % 64, ' ');
  text += '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

} // namespace tercet::formats
