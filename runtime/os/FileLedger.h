#ifndef TERCET_RUNTIME_OS_FILELEDGER_H
#define TERCET_RUNTIME_OS_FILELEDGER_H

#include "absl/status/status.h"

#include <map>
#include <set>
#include <string>

namespace tercet::os {

/// The files that one command reads and writes. No file may be among both,
/// whichever paths and links lead to it.
struct FileLedger {
  /// What each path is to the user, as in "the model".
  std::map<std::string, std::string> read;
  std::set<std::string> written;
};

/// Makes this process keep a ledger. A library keeps none, and the two
/// functions that note a file then always succeed.
void keepLedger(FileLedger start = {});
FileLedger getLedger();

/// These fail if the file is already on the ledger's other side.
absl::Status noteRead(const std::string &path, const std::string &role);
absl::Status noteWritten(const std::string &path);

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_FILELEDGER_H
