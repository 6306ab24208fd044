#ifndef TERCET_CLI_PROCESS_FATALERRORS_H
#define TERCET_CLI_PROCESS_FATALERRORS_H

namespace tercet::cli {

/// From now on, an error that LLVM cannot recover from ends the process with a
/// message and exit status 1. MLIR's bytecode reader trusts some of the sizes
/// in a file, so while importing the message blames the model.
void expectFatalErrors(bool isImporting);

/// Likewise for an allocation that fails, and an exception that nothing
/// catches, on any thread. LLVM's thread pools would swallow the exception, and
/// report the work as done.
void endProcessOnExceptions();

} // namespace tercet::cli

#endif // TERCET_CLI_PROCESS_FATALERRORS_H
