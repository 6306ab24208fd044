#include "compiler/Dump.h"
#include "compiler/codegen/native/LlvmPasses.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <mutex>

using namespace mlir;

namespace tercet {
namespace {

std::unique_ptr<llvm::TargetMachine>
createMachine(ArrayRef<std::string> features) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  // The CPU is always the baseline, so that no name can imply a feature that
  // the artifact does not list.
  std::string enabled;
  for (const std::string &feature : features)
    enabled += "+" + feature + ",";
  if (llvm::is_contained(features, "avx512f"))
    enabled += "+evex512";
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "x86-64", enabled, options,
                                llvm::Reloc::PIC_));
}

/// Loops arrive vectorised, so only their scalar work is left to clean up, and
/// short windows to unroll. LLVM's full pipeline takes several times as long to
/// do the same.
void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  runPasses(module, machine,
            "always-inline,globaldce,function(early-cse,simplifycfg,"
            "instcombine<no-verify-fixpoint>,reassociate,"
            "loop-mssa(loop-rotate,licm),loop(loop-unroll-full),simplifycfg,"
            "early-cse<memssa>,"
            "instcombine<no-verify-fixpoint>,alignment-from-assumptions,"
            "adce,simplifycfg)");
}

/// LLVM's x86 back end selects among vectors of bf16 one lane at a time.
void selectBFloat16AsIntegers(llvm::Function &function) {
  for (llvm::Instruction &each :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *select = dyn_cast<llvm::SelectInst>(&each);
    auto *type = dyn_cast<llvm::VectorType>(each.getType());
    if (!select || !type || !type->getElementType()->isBFloatTy())
      continue;
    llvm::IRBuilder<> b(select);
    llvm::Type *integers = llvm::VectorType::getInteger(type);
    select->replaceAllUsesWith(b.CreateBitCast(
        b.CreateSelect(select->getCondition(),
                       b.CreateBitCast(select->getTrueValue(), integers),
                       b.CreateBitCast(select->getFalseValue(), integers)),
        type));
    select->eraseFromParent();
  }
}

} // namespace

FailureOr<std::string>
compileObject(ModuleOp source, ArrayRef<std::string> features, StringRef tuning,
              const CompileOptions &options, bool onlyCalls) {
  std::string name = source.getName().value_or("module").str();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(source, context, name);
  if (!module)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(features);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("tune-cpu", tuning);
    function.setDoesNotThrow();
    // As C++ expects of a function that returns `bool`.
    if (function.getReturnType()->isIntegerTy(1))
      function.addRetAttr(llvm::Attribute::ZExt);
  }
  optimize(*module, *machine);
  llvm::for_each(*module, selectBFloat16AsIntegers);
  // Coalescing registers takes quadratic time in a long function.
  constexpr Threshold kMostOptimizedBlocks{"optimised blocks", 2000, 1};
  if (onlyCalls && llvm::any_of(*module, [&](const llvm::Function &function) {
        return std::cmp_greater(function.size(),
                                kMostOptimizedBlocks.get(source.getContext()));
      }))
    machine->setOptLevel(llvm::CodeGenOptLevel::None);

  if (failed(dump(source.getLoc(), options, name + ".ll",
                  [&](raw_ostream &out) { out << *module; })) ||
      failed(dump(source.getLoc(), options, name + ".s", [&](raw_ostream &out) {
        out << emitCode(*llvm::CloneModule(*module), *machine,
                        llvm::CodeGenFileType::AssemblyFile);
      })))
    return failure();
  return emitCode(*module, *machine, llvm::CodeGenFileType::ObjectFile);
}

} // namespace tercet
