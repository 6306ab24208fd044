#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <bit>
#include <cstdint>

namespace tercet {

/// The length of the printable character that `text` starts with, or 0.
static size_t getPrintableLength(std::string_view text) {
  auto lead = static_cast<uint8_t>(text[0]);
  size_t length = std::countl_one(lead);
  if (length == 0)
    return lead >= 0x20 && lead != 0x7f;
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  char32_t code = lead & (0x7f >> length);
  for (char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (byte & 0x3f);
  }
  // Below these lie overlong forms and, for two bytes, the C1 controls.
  constexpr char32_t kLeast[] = {0xa0, 0x800, 0x10000};
  bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  bool reordersText =
      (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  if (code < kLeast[length - 2] || code > 0x10ffff || isSurrogate ||
      reordersText)
    return 0;
  return length;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    size_t length = getPrintableLength(text);
    if (length != 0)
      result += text.substr(0, length);
    else
      absl::StrAppend(&result, "\\x", absl::Hex(text[0], absl::kZeroPad2));
    text.remove_prefix(length != 0 ? length : 1);
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kMaxBytes = 400;
  return absl::StrCat("'", printable(text.substr(0, kMaxBytes)),
                      text.size() > kMaxBytes ? "...'" : "'");
}

} // namespace tercet
