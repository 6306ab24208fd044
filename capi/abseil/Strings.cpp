// The out-of-line string functions of Abseil that the runtime calls;
// BUILD.bazel says why they are here.

#include "absl/strings/ascii.h"
#include "absl/strings/internal/ostringstream.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include <charconv>

// NOLINTBEGIN(readability-*, bugprone-macro-parentheses): Abseil gives the
// declarations.
namespace absl {
ABSL_NAMESPACE_BEGIN

namespace strings_internal {

void AppendPieces(std::string *to, std::initializer_list<string_view> pieces) {
  for (string_view piece : pieces)
    to->append(piece);
}

std::string CatPieces(std::initializer_list<string_view> pieces) {
  std::string result;
  AppendPieces(&result, pieces);
  return result;
}

void StringifySink::Append(string_view text) { buffer_.append(text); }

OStringStream::Streambuf::int_type OStringStream::Streambuf::overflow(int c) {
  if (c != traits_type::eof())
    str_->push_back(static_cast<char>(c));
  return traits_type::not_eof(c);
}

std::streamsize OStringStream::Streambuf::xsputn(const char *text,
                                                 std::streamsize size) {
  str_->append(text, size);
  return size;
}

} // namespace strings_internal

using strings_internal::AppendPieces;
using strings_internal::CatPieces;
using Piece = const AlphaNum &;

std::string StrCat(Piece a, Piece b) {
  return CatPieces({a.Piece(), b.Piece()});
}
std::string StrCat(Piece a, Piece b, Piece c) {
  return CatPieces({a.Piece(), b.Piece(), c.Piece()});
}
std::string StrCat(Piece a, Piece b, Piece c, Piece d) {
  return CatPieces({a.Piece(), b.Piece(), c.Piece(), d.Piece()});
}

void StrAppend(std::string *to, Piece a) { to->append(a.Piece()); }
void StrAppend(std::string *to, Piece a, Piece b) {
  AppendPieces(to, {a.Piece(), b.Piece()});
}
void StrAppend(std::string *to, Piece a, Piece b, Piece c) {
  AppendPieces(to, {a.Piece(), b.Piece(), c.Piece()});
}
void StrAppend(std::string *to, Piece a, Piece b, Piece c, Piece d) {
  AppendPieces(to, {a.Piece(), b.Piece(), c.Piece(), d.Piece()});
}

string_view ByChar::Find(string_view text, size_t from) const {
  return text.substr(std::min(text.find(c_, from), text.size()), 1);
}

/// The bits that ascii.h tests.
static constexpr unsigned char classify(int c) {
  bool isLetter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  bool isDigit = c >= '0' && c <= '9';
  bool isSpace = c == ' ' || (c >= '\t' && c <= '\r');
  bool isPunctuation = c > ' ' && c < 127 && !isLetter && !isDigit;
  bool isBlank = c == ' ' || c == '\t';
  bool isControl = c < ' ' || c == 127;
  bool isHex = isDigit || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
  return isLetter * 0x01 | (isLetter || isDigit) * 0x04 | isSpace * 0x08 |
         isPunctuation * 0x10 | isBlank * 0x20 | isControl * 0x40 |
         isHex * 0x80;
}

#define FOUR(c) classify(c), classify(c + 1), classify(c + 2), classify(c + 3)
#define SIXTEEN(c) FOUR(c), FOUR(c + 4), FOUR(c + 8), FOUR(c + 12)
const unsigned char ascii_internal::kPropertyBits[256] = {
    SIXTEEN(0),  SIXTEEN(16), SIXTEEN(32), SIXTEEN(48),
    SIXTEEN(64), SIXTEEN(80), SIXTEEN(96), SIXTEEN(112)};

namespace numbers_internal {

// clang-format off
#define ROW(high) \
  high "0" high "1" high "2" high "3" high "4" high "5" high "6" high "7" \
  high "8" high "9" high "a" high "b" high "c" high "d" high "e" high "f"
const char kHexTable[513] =
    ROW("0") ROW("1") ROW("2") ROW("3") ROW("4") ROW("5") ROW("6") ROW("7")
    ROW("8") ROW("9") ROW("a") ROW("b") ROW("c") ROW("d") ROW("e") ROW("f");
// clang-format on

template <typename Integer>
static char *format(Integer value, char *buffer) {
  char *end = std::to_chars(buffer, buffer + kFastToBufferSize, value).ptr;
  *end = '\0';
  return end;
}

char *FastIntToBuffer(int32_t i, char *buffer) { return format(i, buffer); }
char *FastIntToBuffer(uint32_t i, char *buffer) { return format(i, buffer); }
char *FastIntToBuffer(int64_t i, char *buffer) { return format(i, buffer); }
char *FastIntToBuffer(uint64_t i, char *buffer) { return format(i, buffer); }

/// For SimpleAtoi.
bool safe_strtou64_base(string_view text, uint64_t *value, int base) {
  text = StripPrefix(StripAsciiWhitespace(text), "+");
  auto [end, error] = std::from_chars(text.begin(), text.end(), *value, base);
  return error == std::errc() && end == text.end();
}

} // namespace numbers_internal

ABSL_NAMESPACE_END
} // namespace absl
// NOLINTEND(readability-*, bugprone-macro-parentheses)
