#include "compiler/codegen/native/LlvmPasses.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Passes/PassBuilder.h"

namespace tercet {

void runPasses(llvm::Module &module, llvm::TargetMachine &machine,
               llvm::StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

/// Where it is exact, LLVM joins again the two steps that PlainArithmetic.cpp
/// makes of a conversion from more than 64 bits to a 16-bit float.
static void splitWideConversions(llvm::Function &function) {
  for (llvm::Instruction &old :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(old) ||
        old.getType()->getScalarSizeInBits() != 16 ||
        old.getOperand(0)->getType()->getScalarSizeInBits() <= 64)
      continue;
    llvm::IRBuilder<> builder(&old);
    llvm::Value *wide = builder.CreateCast(
        llvm::cast<llvm::CastInst>(old).getOpcode(), old.getOperand(0),
        old.getType()->getWithNewType(builder.getFloatTy()));
    old.replaceAllUsesWith(builder.CreateFPTrunc(wide, old.getType()));
    old.eraseFromParent();
  }
}

std::string emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::CodeGenFileType type) {
  llvm::for_each(module, splitWideConversions);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

} // namespace tercet
