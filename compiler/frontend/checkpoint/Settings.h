// Reads a checkpoint's JSON, and knows what has not been read.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_SETTINGS_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_SETTINGS_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/Twine.h"

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <vector>

namespace tercet::frontend {

/// The first thing that is wrong with a checkpoint. Readers report here and go
/// on with a harmless value, so that only their callers have to check.
struct Problem {
  void report(const llvm::Twine &message) {
    if (text.empty())
      text = message.str();
  }
  explicit operator bool() const { return !text.empty(); }

  std::string text;
};

/// A JSON object. A key whose value is null counts as absent, and one that has
/// no `usual` value must be there.
class Settings {
public:
  /// `name` says where they are from, in messages.
  Settings(nlohmann::json object, std::string name, Problem &problem);
  static Settings parse(llvm::StringRef text, std::string name,
                        Problem &problem);

  /// Adds those of a JSON object whose keys are not there, even as null.
  void addDefaults(llvm::StringRef text);

  bool has(llvm::StringRef key) const;
  /// Whether `list` is a list of which some object has `key`.
  bool hasKeyInList(llvm::StringRef list, llvm::StringRef key) const;
  std::vector<std::string> getKeys() const;

  /// Small enough that a product of two cannot overflow.
  int64_t getInteger(llvm::StringRef key, int64_t least,
                     std::optional<int64_t> usual = {});
  int64_t getSize(llvm::StringRef key, std::optional<int64_t> usual = {}) {
    return getInteger(key, 1, usual);
  }
  double getPositive(llvm::StringRef key, std::optional<double> usual = {});
  double getNumber(llvm::StringRef key, std::optional<double> usual = {});
  bool getFlag(llvm::StringRef key, bool usual = false);
  /// A list of any length, which may be absent.
  std::vector<int64_t> getIntegers(llvm::StringRef key);
  std::string getText(llvm::StringRef key);
  /// The first of `choices` is the usual one.
  llvm::StringRef getChoice(llvm::StringRef key,
                            llvm::ArrayRef<llvm::StringRef> choices);
  /// An object, or an array of `count` whose keys are "0", "1" and so on.
  Settings getGroup(llvm::StringRef key);
  Settings getList(llvm::StringRef key, size_t count);

  void ignore(llvm::ArrayRef<llvm::StringRef> keys) { read.insert_range(keys); }
  /// Reports a key that was not read and that `matters`, unless its value is
  /// false, 0 or empty.
  void
  refuseUnread(llvm::function_ref<bool(llvm::StringRef)> matters = nullptr);
  void refuse(llvm::StringRef key, const llvm::Twine &why);

private:
  const nlohmann::json *find(llvm::StringRef key, bool isNeeded);

  std::shared_ptr<nlohmann::json> values;
  std::string name;
  Problem *problem;
  llvm::StringSet<> read;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_SETTINGS_H
