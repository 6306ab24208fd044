#include "compiler/frontend/ModelFolder.h"

#include "compiler/frontend/builder/Names.h"

#include <filesystem>

namespace tercet::frontend {
namespace fs = std::filesystem;

/// Both are canonical. The folder is empty if it could not be resolved.
static bool liesUnder(const fs::path &file, const fs::path &folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end())
                 .first == folder.end();
}

std::optional<std::string> explainIfOutside(llvm::StringRef modelFile,
                                            llvm::StringRef name) {
  fs::path relative = name.str();
  if (name.empty() || name.contains('\0') || relative.is_absolute() ||
      llvm::is_contained(relative, ".."))
    return "; expected a relative path without \"..\"";
  std::error_code code;
  fs::path given = fs::path(modelFile.str()).parent_path();
  fs::path folder = fs::canonical(given.empty() ? "." : given, code);
  fs::path resolvedFolder = fs::canonical(modelFile.str(), code).parent_path();
  fs::path file = fs::canonical(given / relative, code);
  if (code || liesUnder(file, folder) || liesUnder(file, resolvedFolder))
    return std::nullopt;
  return ", a link to " + quote(file.string()) +
         " outside the model's folder; if that file belongs to the model, copy "
         "it there";
}

} // namespace tercet::frontend
