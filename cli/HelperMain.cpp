// tercet-compile: the one program that links MLIR and LLVM. `tercet` starts it
// as a child process to compile, and replaces itself with it for a command that
// needs the reference interpreter.

#include "cli/CommandLine.h"
#include "cli/commands/Reference.h"
#include "cli/compile/Compiler.h"
#include "cli/compile/CompilerProcess.h"

using namespace tercet::cli;

int main(int argc, char **argv) {
  if (argc == 3 && argv[1] == kCompileRequestFlag)
    return runCompilerProcess(argv[2]);
  ReferenceCommands reference = getReferenceCommands();
  return runProgram(argc, argv, &reference);
}
