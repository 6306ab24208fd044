#include "runtime/os/FileLedger.h"

#include "runtime/error/Printable.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

#include <filesystem>
#include <mutex>
#include <optional>

namespace tercet::os {

static std::mutex mutex;
static absl::NoDestructor<std::optional<FileLedger>> ledger;

void keepLedger(FileLedger start) {
  std::scoped_lock lock(mutex);
  *ledger = std::move(start);
}

FileLedger getLedger() {
  std::scoped_lock lock(mutex);
  return ledger->value_or(FileLedger());
}

static absl::Status requireDistinct(const std::string &written,
                                    const std::string &read,
                                    const std::string &role) {
  if (std::error_code error; !std::filesystem::equivalent(written, read, error))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("writing ", quote(written), " would replace ", role, " ",
                   quote(read), "; choose another place to write"));
}

absl::Status noteRead(const std::string &path, const std::string &role) {
  std::scoped_lock lock(mutex);
  absl::Status status;
  if (*ledger) {
    (*ledger)->read.emplace(path, role);
    for (const std::string &written : (*ledger)->written)
      status.Update(requireDistinct(written, path, role));
  }
  return status;
}

absl::Status noteWritten(const std::string &path) {
  std::scoped_lock lock(mutex);
  absl::Status status;
  if (*ledger) {
    (*ledger)->written.insert(path);
    for (const auto &[read, role] : (*ledger)->read)
      status.Update(requireDistinct(path, read, role));
  }
  return status;
}

} // namespace tercet::os
