#ifndef TERCET_COMPILER_TEMPORARYFOLDER_H
#define TERCET_COMPILER_TEMPORARYFOLDER_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

namespace tercet {

/// Is removed with all that it holds. Its path has no `%`, which LLVM and lld
/// would replace wherever they make a file's name unique.
class TemporaryFolder {
public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() {
    if (!path.empty())
      (void)llvm::sys::fs::remove_directories(path);
  }

  llvm::Error create() {
    llvm::SmallString<128> parent;
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
    if (parent.str().contains('%'))
      parent = "/tmp";
    std::string model = (parent + "/tercet-XXXXXX").str();
    if (!mkdtemp(model.data())) {
      std::error_code error = llvm::errnoAsErrorCode();
      return llvm::createStringError(error, "cannot make a temporary folder: " +
                                                error.message());
    }
    path = model;
    return llvm::Error::success();
  }

  std::string getPath(const llvm::Twine &name) const {
    return (path + "/" + name).str();
  }

private:
  std::string path;
};

} // namespace tercet

#endif // TERCET_COMPILER_TEMPORARYFOLDER_H
