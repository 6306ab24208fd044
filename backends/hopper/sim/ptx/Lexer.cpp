#include "backends/hopper/sim/ptx/Lexer.h"

#include "backends/hopper/sim/Fault.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

#include <algorithm>

namespace tercet::sim::ptx {

static bool startsName(char c) {
  return absl::ascii_isalpha(c) || c == '_' || c == '$' || c == '%';
}

static size_t measureToken(std::string_view text) {
  if (text.empty())
    return 0;
  char first = text[0];
  if (first == '"')
    return std::min(text.find('"', 1), text.size() - 1) + 1;
  if (first != '.' && !startsName(first) && !absl::ascii_isdigit(first))
    return 1;
  size_t size = 1;
  for (; size < text.size(); ++size) {
    char c = text[size];
    bool signsExponent = (c == '-' || c == '+') && absl::ascii_isdigit(first) &&
                         absl::ascii_tolower(text[size - 1]) == 'e' &&
                         text.find_first_not_of("0123456789.") == size - 1;
    if (text.substr(size).starts_with("::"))
      ++size;
    else if (!startsName(c) && !absl::ascii_isdigit(c) && !signsExponent &&
             (c != '.' || first == '.'))
      break;
  }
  return size;
}

void Lexer::skipSpace() {
  while (!rest.empty()) {
    size_t size = 1;
    if (rest.starts_with("//"))
      size = std::min(rest.find('\n'), rest.size());
    else if (rest.starts_with("/*"))
      size = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    else if (!absl::ascii_isspace(rest[0]))
      return;
    line += static_cast<int>(std::ranges::count(rest.substr(0, size), '\n'));
    rest.remove_prefix(size);
  }
}

std::string_view Lexer::next() {
  std::string_view previous = token;
  skipSpace();
  token = rest.substr(0, measureToken(rest));
  rest.remove_prefix(token.size());
  return previous;
}

bool Lexer::take(std::string_view text) {
  if (token != text)
    return false;
  next();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!take(text))
    failExpecting(absl::StrCat("'", text, "'"));
}

std::string_view Lexer::expectName() {
  if (token.empty() || !startsName(token[0]))
    failExpecting("a name");
  return next();
}

void Lexer::failExpecting(std::string_view what) const {
  constexpr size_t kShown = 40;
  failPtx(line, "expected ", what, ", but found ",
          token.empty()
              ? "the end"
              : "'" + absl::CHexEscape(token.substr(0, kShown)) + "'");
}

} // namespace tercet::sim::ptx
