#ifndef TERCET_BACKENDS_HOPPER_SIM_PTX_LEXER_H
#define TERCET_BACKENDS_HOPPER_SIM_PTX_LEXER_H

#include <string_view>

namespace tercet::sim::ptx {

/// A token is a directive with its dot, a name or opcode with all its dots, a
/// number, a string or one other character. The last one is empty.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { next(); }

  std::string_view peek() const { return token; }
  int getLine() const { return line; }
  std::string_view next();

  /// Moves on if the token is `text`.
  bool take(std::string_view text);
  void expect(std::string_view text);
  std::string_view expectName();

  [[noreturn]] void failExpecting(std::string_view what) const;

private:
  void skipSpace();

  std::string_view rest;
  std::string_view token;
  int line = 1;
};

} // namespace tercet::sim::ptx

#endif // TERCET_BACKENDS_HOPPER_SIM_PTX_LEXER_H
