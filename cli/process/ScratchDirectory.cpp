#include "cli/process/ScratchDirectory.h"

#include "runtime/error/Printable.h"

#include <cerrno>
#include <cstdlib>

namespace tercet::cli {
namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<ScratchDirectory>>
ScratchDirectory::create(const fs::path &parent) {
  auto lock = deferInterruption();
  std::string path = parent / ".tercet-XXXXXX";
  if (!mkdtemp(path.data()))
    return absl::ErrnoToStatus(errno,
                               "cannot write in " + quote(parent.string()));
  return std::unique_ptr<ScratchDirectory>(new ScratchDirectory(path));
}

void ScratchDirectory::remove() const {
  auto lock = deferInterruption();
  // On an interruption, the main thread may add a file between the two steps of
  // emptying the directory and removing it.
  std::error_code error;
  for (int attempt = 0; attempt < 3 && fs::exists(path, error); ++attempt)
    fs::remove_all(path, error);
}

} // namespace tercet::cli
