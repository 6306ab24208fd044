#ifndef TERCET_CLI_FATALERRORS_H
#define TERCET_CLI_FATALERRORS_H

#include <string_view>

namespace tercet::cli {

/// From now on, an error that LLVM cannot recover from ends the process with a
/// message and exit status 1. MLIR's bytecode reader trusts some of the sizes
/// in a file, so while importing the message blames the model.
void expectFatalErrors(bool isImporting);

void printFatalError(std::string_view reason);

} // namespace tercet::cli

#endif // TERCET_CLI_FATALERRORS_H
