#include "backends/hopper/sim/Fault.h"
#include "backends/hopper/sim/ptx/Lexer.h"
#include "backends/hopper/sim/ptx/Syntax.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tercet::sim::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int kMaxNesting = 8;
constexpr uint64_t kMaxElements = uint64_t{1} << 32;

bool isAmong(std::string_view text,
             std::initializer_list<std::string_view> texts) {
  return std::ranges::find(texts, text) != texts.end();
}

bool isSpace(std::string_view token) {
  return isAmong(token,
                 {".reg", ".param", ".shared", ".local", ".global", ".const"});
}

class Parser {
public:
  explicit Parser(std::string_view text) : tokens(text) {}

  Module parseModule() {
    tokens.expect(".version");
    parseNumber();
    tokens.expect(".target");
    module.target = tokens.expectName();
    while (tokens.take(","))
      tokens.expectName();
    tokens.expect(".address_size");
    tokens.expect("64");
    while (!tokens.peek().empty()) {
      if (isAmong(tokens.peek(), {".visible", ".extern", ".weak", ".common"}))
        tokens.next();
      if (isSpace(tokens.peek()))
        parseVariables(module.variables);
      else if (isAmong(tokens.peek(), {".entry", ".func"}))
        parseFunction();
      else if (!skipAnnotation())
        tokens.failExpecting("a function or a variable");
    }
    return std::move(module);
  }

private:
  /// Debugging information and hints.
  bool skipAnnotation() {
    int line = tokens.getLine();
    if (isAmong(tokens.peek(), {".loc", ".file"})) {
      while (tokens.getLine() == line && !tokens.peek().empty())
        tokens.next();
      return true;
    }
    if (!isAmong(tokens.peek(), {".section", ".pragma"}))
      return false;
    std::string_view end = tokens.peek() == ".section" ? "}" : ";";
    while (tokens.peek() != end && !tokens.peek().empty())
      tokens.next();
    tokens.expect(end);
    return true;
  }

  bool isAtNumber() const {
    return tokens.peek() == "-" ||
           (!tokens.peek().empty() && absl::ascii_isdigit(tokens.peek()[0]));
  }

  Operand parseNumber() {
    bool isNegative = tokens.take("-");
    std::string lower = absl::AsciiStrToLower(tokens.peek());
    std::string_view text = lower;
    Operand operand{text.starts_with("0f")   ? Kind::Single
                    : text.starts_with("0d") ? Kind::Double
                                             : Kind::Integer};
    int base = operand.kind != Kind::Integer || text.starts_with("0x") ? 16
               : text.starts_with("0b")                                ? 2
               : text.starts_with("0")                                 ? 8
                                                                       : 10;
    text.remove_prefix(base == 16 || base == 2 ? 2 : 0);
    text.remove_suffix(text.ends_with('u'));
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(),
                                        operand.number, base);
    if (error != std::errc() || end != text.data() + text.size()) {
      double value = 0;
      if (lower.find_first_of(".e") == std::string::npos || base == 16 ||
          !absl::SimpleAtod(lower, &value))
        tokens.failExpecting("a number");
      operand = {Kind::Double, "", std::bit_cast<uint64_t>(value)};
    }
    tokens.next();
    if (isNegative && operand.kind == Kind::Integer)
      operand.number = -operand.number;
    else if (isNegative)
      operand.number ^= uint64_t{1} << (operand.kind == Kind::Single ? 31 : 63);
    return operand;
  }

  uint64_t parseInteger() {
    int line = tokens.getLine();
    Operand operand = parseNumber();
    if (operand.kind != Kind::Integer)
      failPtx(line, "expected an integer");
    return operand.number;
  }

  std::vector<Operand> parseOperands(std::string_view end, int depth) {
    std::vector<Operand> operands;
    if (tokens.take(end))
      return operands;
    do
      operands.push_back(parseOperand(depth));
    while (tokens.take(","));
    tokens.expect(end);
    return operands;
  }

  Operand parseOperand(int depth) {
    if (depth > kMaxNesting)
      failPtx(tokens.getLine(), "an operand is nested too deeply");
    for (auto [kind, open, close] : {std::tuple{Kind::Vector, "{", "}"},
                                     {Kind::Address, "[", "]"},
                                     {Kind::List, "(", ")"}})
      if (tokens.take(open))
        return {.kind = kind, .parts = parseOperands(close, depth + 1)};
    if (isAtNumber())
      return parseNumber();
    bool isNegated = tokens.take("!");
    Operand operand{Kind::Name, std::string(tokens.expectName()), 0, isNegated};
    if (tokens.take("+") || tokens.peek() == "-")
      operand.number = parseInteger();
    if (tokens.take("|"))
      return {.kind = Kind::Pair, .parts = {operand, parseOperand(depth + 1)}};
    return operand;
  }

  /// What the variables of one declaration have in common.
  Variable parseKind() {
    if (!isSpace(tokens.peek()))
      tokens.failExpecting("a state space");
    Variable variable{tokens.getLine(), std::string(tokens.next().substr(1))};
    bool describesPointee = false;
    while (tokens.peek().starts_with('.')) {
      std::string_view word = tokens.next();
      if (word == ".ptr") {
        describesPointee = true;
      } else if (word == ".align") {
        uint64_t alignment = parseInteger();
        if (!std::has_single_bit(alignment) || alignment > kMaxElements)
          failPtx(variable.line, alignment, " is no alignment");
        if (!describesPointee)
          variable.alignment = alignment;
      } else if (variable.type.empty()) {
        variable.type = word.substr(1);
      } else if (!describesPointee || !isSpace(word)) {
        failPtx(variable.line, "a variable of .", variable.type, word,
                " is not modelled");
      }
    }
    return variable;
  }

  std::string parseVariable(Variable variable, ByName<Variable> &variables) {
    std::string name(tokens.expectName());
    if (tokens.take("<")) {
      variable.registers = parseInteger();
      tokens.expect(">");
    }
    while (tokens.take("[")) {
      uint64_t size = tokens.peek() == "]" ? 0 : parseInteger();
      if (__builtin_mul_overflow(variable.count, size, &variable.count) ||
          variable.count > kMaxElements)
        failPtx(variable.line, name, " is too large");
      tokens.expect("]");
    }
    if (tokens.take("=")) {
      Operand value = parseOperand(0);
      variable.initializer =
          value.kind == Kind::Vector ? value.parts : std::vector{value};
      if (variable.count == 0)
        variable.count = variable.initializer.size();
    }
    // `r<4>` and `r` are different declarations.
    if (!variables.emplace(variable.registers ? name + "<>" : name, variable)
             .second)
      failPtx(variable.line, name, " is declared twice");
    return name;
  }

  void parseVariables(ByName<Variable> &variables) {
    Variable kind = parseKind();
    do
      parseVariable(kind, variables);
    while (tokens.take(","));
    tokens.expect(";");
  }

  std::vector<std::string> parseParameters(Scope &scope) {
    std::vector<std::string> names;
    if (!tokens.take("(") || tokens.take(")"))
      return names;
    do {
      if (tokens.peek() != ".param")
        tokens.failExpecting("'.param'");
      names.push_back(parseVariable(parseKind(), scope.variables));
    } while (tokens.take(","));
    tokens.expect(")");
    return names;
  }

  void parseFunction() {
    Function function{tokens.getLine(), tokens.next() == ".entry"};
    function.results = parseParameters(function.scopes.emplace_back());
    std::string name(tokens.expectName());
    function.parameters = parseParameters(function.scopes[0]);
    while (tokens.peek().starts_with('.')) {
      if (skipAnnotation())
        continue;
      auto &numbers = function.directives[std::string(tokens.next().substr(1))];
      while (isAtNumber() || tokens.take(","))
        numbers.push_back(parseInteger());
    }
    if (tokens.take(";"))
      return;
    tokens.expect("{");
    parseBody(function);
    if (int line = function.line;
        !module.functions.emplace(name, std::move(function)).second)
      failPtx(line, name, " is defined twice");
  }

  void parseBody(Function &function) {
    int line = 0;
    for (std::optional<size_t> scope = 0; scope;) {
      line = tokens.getLine();
      if (tokens.take("{")) {
        function.scopes.push_back({scope});
        scope = function.scopes.size() - 1;
      } else if (tokens.take("}")) {
        scope = function.scopes[*scope].parent;
      } else if (isSpace(tokens.peek())) {
        parseVariables(function.scopes[*scope].variables);
      } else if (!tokens.take(";") && !skipAnnotation()) {
        parseStatement(function, *scope);
      }
    }
    function.statements.push_back({.line = line, .opcode = "ret"});
  }

  void parseStatement(Function &function, size_t scope) {
    Statement statement{tokens.getLine(), scope};
    if (tokens.take("@"))
      statement.guard = parseOperand(0);
    statement.opcode = tokens.expectName();
    if (statement.guard || !tokens.take(":")) {
      statement.operands = parseOperands(";", 0);
      function.statements.push_back(std::move(statement));
    } else if (tokens.take(".branchtargets")) {
      for (const Operand &target : parseOperands(";", 0))
        function.scopes[scope].targetLists[statement.opcode].push_back(
            target.name);
    } else if (!function.scopes[scope]
                    .labels
                    .emplace(statement.opcode, function.statements.size())
                    .second) {
      failPtx(statement.line, statement.opcode, " is defined twice");
    }
  }

  Lexer tokens;
  Module module;
};

} // namespace

Module parse(std::string_view text) { return Parser(text).parseModule(); }

} // namespace tercet::sim::ptx
