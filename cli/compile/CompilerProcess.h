#ifndef TERCET_CLI_COMPILE_COMPILERPROCESS_H
#define TERCET_CLI_COMPILE_COMPILERPROCESS_H

namespace tercet::cli {

/// All that the compiler's process does: it carries out an encoded
/// `CompileRequest`. Gives the exit status.
int runCompilerProcess(const char *request);

} // namespace tercet::cli

#endif // TERCET_CLI_COMPILE_COMPILERPROCESS_H
