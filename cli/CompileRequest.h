#ifndef TERCET_CLI_COMPILEREQUEST_H
#define TERCET_CLI_COMPILEREQUEST_H

#include "compiler/Options.h"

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

  /// The two programs come from one build, so the encoding may change freely.
  std::string encode() const;
  static CompileRequest decode(const std::string &encoded);
};

} // namespace tercet::cli

#endif // TERCET_CLI_COMPILEREQUEST_H
