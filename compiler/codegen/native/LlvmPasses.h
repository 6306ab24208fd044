// Runs LLVM on a module, for any target.

#ifndef TERCET_COMPILER_CODEGEN_NATIVE_LLVMPASSES_H
#define TERCET_COMPILER_CODEGEN_NATIVE_LLVMPASSES_H

#include "llvm/Target/TargetMachine.h"

namespace tercet {

/// `pipeline` is written as for `opt -passes`.
void runPasses(llvm::Module &module, llvm::TargetMachine &machine,
               llvm::StringRef pipeline);

std::string emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::CodeGenFileType type);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_LLVMPASSES_H
