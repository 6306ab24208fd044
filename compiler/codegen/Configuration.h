#ifndef TERCET_COMPILER_CODEGEN_CONFIGURATION_H
#define TERCET_COMPILER_CODEGEN_CONFIGURATION_H

#include "mlir/IR/Location.h"

#include <string>
#include <vector>

namespace tercet {

/// All that a back end chooses for one kernel: a path, which is a way of
/// generating its code, and that path's settings. A kernel that runs as several
/// has a part for each. It prints as, and parses from:
///
///     attention mask=causal scores=stored | fma tile=64 thin=0 | rows | thin
///     side=0
struct Configuration {
  /// A setting as an emitter read it.
  struct Reading {
    /// 0 for the configuration itself, and from 1 on for its parts.
    size_t part;
    std::string name;
    std::vector<std::string> allowed;
    std::string answer;
  };

  /// Nothing if `text` does not have that form.
  static std::optional<Configuration> parse(llvm::StringRef text);
  std::string print() const;

  /// The same with the setting `drawn=SEED`. An emitter then gets, for some of
  /// what it reads, any value that it allows. If those do not go together, it
  /// fails without a message.
  Configuration draw(uint32_t seed) const;

  /// These add the setting, or change it.
  Configuration &set(llvm::StringRef name, llvm::StringRef word);
  Configuration &set(llvm::StringRef name, int64_t number);
  Configuration &setList(llvm::StringRef name, llvm::ArrayRef<int64_t> numbers);

  std::string path;
  std::vector<std::pair<std::string, std::string>> settings = {};
  std::vector<Configuration> parts = {};
  /// If set, it gets each word and number that is read. One that is not allowed
  /// then gives way to the last that is, and no failure has a message.
  std::vector<Reading> *readings = nullptr;
};

/// Reads a configuration for an emitter, which says what values it can obey.
/// Any other is an error at `location`, and clears `isValid`. The emitter then
/// gets the first that it allows, and so need not stop.
class ConfigurationReader {
public:
  ConfigurationReader(const Configuration &configuration,
                      mlir::Location location, bool &isValid);

  llvm::StringRef getPath(llvm::ArrayRef<llvm::StringRef> allowed) const;
  llvm::StringRef getWord(llvm::StringRef name,
                          llvm::ArrayRef<llvm::StringRef> allowed) const;
  int64_t getNumber(llvm::StringRef name,
                    llvm::ArrayRef<int64_t> allowed) const;
  /// Some of `allowed`, in their order, and at least one.
  llvm::SmallVector<int64_t> getList(llvm::StringRef name,
                                     llvm::ArrayRef<int64_t> allowed) const;
  /// Any number that is not negative.
  int64_t getCount(llvm::StringRef name) const;
  ConfigurationReader getPart(size_t position) const;

  /// For settings that are each allowed, but not together.
  void refuse(const llvm::Twine &reason) const;

private:
  /// Empty if there is none.
  llvm::StringRef find(llvm::StringRef name) const;
  /// A random number, if `name` is to be drawn: that is one time in `odds`, and
  /// whenever the configuration's own value is not allowed.
  std::optional<uint64_t> draw(llvm::StringRef name, bool isAllowed,
                               uint64_t odds = 2) const;

  const Configuration &configuration;
  mlir::Location location;
  bool &isValid;
  /// Empty unless values are drawn.
  std::string seed;
  std::vector<Configuration::Reading> *readings;
  size_t part = 0;
};

/// From `least`, which is one, up to `most`.
llvm::SmallVector<int64_t> listPowersOfTwo(int64_t least, int64_t most);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_CONFIGURATION_H
