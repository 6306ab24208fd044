// PTX as it is written, before any name or instruction has a meaning.

#ifndef TERCET_BACKENDS_HOPPER_SIM_PTX_SYNTAX_H
#define TERCET_BACKENDS_HOPPER_SIM_PTX_SYNTAX_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tercet::sim::ptx {

struct Operand {
  enum class Kind : uint8_t {
    /// `name`, `name+number` or `!name`
    Name,
    Integer,
    /// `number` holds the bits of an f32 or an f64.
    Single,
    Double,
    /// `{parts}`
    Vector,
    /// `[parts]`
    Address,
    /// `(parts)`
    List,
    /// `part|part`
    Pair,
  };

  Kind kind = Kind::Name;
  std::string name;
  uint64_t number = 0;
  bool isNegated = false;
  std::vector<Operand> parts;
};

struct Variable {
  int line = 0;
  /// These two are without their dots.
  std::string space;
  std::string type;
  uint64_t alignment = 1;
  /// Of elements; 0 for an array with no size.
  uint64_t count = 1;
  /// For `name<registers>`.
  std::optional<uint64_t> registers;
  std::vector<Operand> initializer;
};

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

struct Scope {
  std::optional<size_t> parent;
  ByName<Variable> variables;
  /// The statement that each comes before.
  ByName<size_t> labels;
  /// The labels of each `.branchtargets`.
  ByName<std::vector<std::string>> targetLists;
};

struct Statement {
  int line = 0;
  size_t scope = 0;
  std::optional<Operand> guard;
  /// With its modifiers.
  std::string opcode;
  std::vector<Operand> operands;
};

struct Function {
  int line = 0;
  bool isEntry = false;
  /// These are variables of the first scope.
  std::vector<std::string> parameters;
  std::vector<std::string> results;
  /// Such as `reqntid`, with their numbers.
  ByName<std::vector<uint64_t>> directives;
  std::vector<Scope> scopes;
  /// The last is always a `ret`.
  std::vector<Statement> statements;
};

struct Module {
  std::string target;
  ByName<Variable> variables;
  /// Those that have a body.
  ByName<Function> functions;
};

/// Throws a `Fault` for text that is not PTX.
Module parse(std::string_view text);

} // namespace tercet::sim::ptx

#endif // TERCET_BACKENDS_HOPPER_SIM_PTX_SYNTAX_H
