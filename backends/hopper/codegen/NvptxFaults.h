#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_NVPTXFAULTS_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_NVPTXFAULTS_H

#include "llvm/IR/Module.h"

namespace tercet::hopper {

/// Rewrites what LLVM 21's NVPTX target would compile wrongly. No pass that
/// simplifies may run afterwards.
void avoidNvptxFaults(llvm::Module &module);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_NVPTXFAULTS_H
