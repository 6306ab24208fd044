#ifndef TERCET_CLI_COMPILE_COMPILEREQUEST_H
#define TERCET_CLI_COMPILE_COMPILEREQUEST_H

#include "compiler/Options.h"
#include "runtime/os/FileLedger.h"

#include <string>

namespace tercet::cli {

/// What `tercet` asks of `tercet-compile`. The compiler is a process of its own
/// so that running a model never loads LLVM, and so that a crash in it becomes
/// an error.
struct CompileRequest {
  std::string modelPath;
  std::string outputPath;
  /// Without `progress`.
  CompileOptions options;
  /// What the command is known to read and write.
  os::FileLedger ledger;
  /// Where to list all that it reads, which import adds to; see
  /// `listReadFiles`.
  std::string listPath;

  /// The two programs come from one build, so the encoding may change freely.
  std::string encode() const;
  static CompileRequest decode(const std::string &encoded);
};

/// The paths that this process has noted as read, each ended by a zero byte.
std::string listReadFiles();

} // namespace tercet::cli

#endif // TERCET_CLI_COMPILE_COMPILEREQUEST_H
