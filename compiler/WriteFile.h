#ifndef TERCET_COMPILER_WRITEFILE_H
#define TERCET_COMPILER_WRITEFILE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace tercet {

/// Unlike `llvm::writeToOutput`, does not end the process if the disk is full.
inline llvm::Error
writeFile(const std::string &path,
          llvm::function_ref<void(llvm::raw_ostream &)> print) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  if (!error) {
    print(out);
    out.close();
    error = out.error();
    out.clear_error();
  }
  if (error)
    return llvm::createFileError(path, error);
  return llvm::Error::success();
}

} // namespace tercet

#endif // TERCET_COMPILER_WRITEFILE_H
