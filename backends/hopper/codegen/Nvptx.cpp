#include "backends/hopper/codegen/Nvptx.h"

#include "backends/hopper/codegen/NvptxFaults.h"
#include "compiler/Dump.h"
#include "compiler/codegen/native/LlvmPasses.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace tercet::hopper {
namespace {

alignas(4) constexpr unsigned char kLibdevice[] = {
// NOLINTNEXTLINE(bugprone-string-literal-with-embedded-nul): binary data
#embed "libdevice.10.bc"
};

std::unique_ptr<TargetMachine> createMachine() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Fast;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "sm_90a", "+ptx84", options,
                                std::nullopt));
}

/// The name that the C library has for what PTX has no accurate instruction
/// for, or nothing.
std::string findLibraryName(Instruction &instruction) {
  const char *suffix = instruction.getType()->isFloatTy() ? "f" : "";
  if (instruction.getOpcode() == Instruction::FRem)
    return std::string("fmod") + suffix;
  auto *call = dyn_cast<CallInst>(&instruction);
  Function *callee = call ? call->getCalledFunction() : nullptr;
  if (!callee || !callee->isDeclaration())
    return "";
  if (!callee->isIntrinsic())
    return callee->getName().str();
  StringRef name =
      Intrinsic::getBaseName(callee->getIntrinsicID()).split('.').second;
  if (!is_contained({"acos", "asin", "atan", "atan2", "cos", "cosh", "exp",
                     "exp10", "exp2", "log", "log10", "log2", "pow", "powi",
                     "round", "sin", "sinh", "tan", "tanh"},
                    name))
    return "";
  return (name + suffix).str();
}

/// Gives whether there was anything to replace.
bool callLibdevice(Function &function) {
  bool isNeeded = false;
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    std::string name = findLibraryName(instruction);
    if (name.empty())
      continue;
    IRBuilder<> builder(&instruction);
    auto *call = dyn_cast<CallInst>(&instruction);
    SmallVector<Value *> arguments(call ? call->args()
                                        : instruction.operands());
    SmallVector<Type *> types;
    for (Value *&argument : arguments) {
      if (argument->getType()->isIntegerTy())
        argument = builder.CreateSExtOrTrunc(argument, builder.getInt32Ty());
      types.push_back(argument->getType());
    }
    Value *result = builder.CreateCall(
        function.getParent()->getOrInsertFunction(
            "__nv_" + name,
            FunctionType::get(instruction.getType(), types, false)),
        arguments);
    // It ends in a product, which would not overflow if it were fused with an
    // addition.
    if (name == "expf") {
      constexpr double kLargestFinite = 0x1.62e42ep6;
      Type *type = result->getType();
      result = builder.CreateSelect(
          builder.CreateFCmpOGT(arguments[0],
                                ConstantFP::get(type, kLargestFinite)),
          ConstantFP::getInfinity(type), result);
    }
    instruction.replaceAllUsesWith(result);
    instruction.eraseFromParent();
    isNeeded = true;
  }
  return isNeeded;
}

bool linkLibdevice(Module &module) {
  std::unique_ptr<Module> library = cantFail(getLazyBitcodeModule(
      {toStringRef(ArrayRef(kLibdevice)), "libdevice"}, module.getContext()));
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  return !Linker::linkModules(module, std::move(library),
                              Linker::LinkOnlyNeeded);
}

void inlineIntoKernels(Module &module) {
  for (Function &function : module)
    if (!function.isDeclaration() &&
        function.getCallingConv() != CallingConv::PTX_Kernel) {
      function.setLinkage(GlobalValue::InternalLinkage);
      if (!function.hasFnAttribute(Attribute::NoInline))
        function.addFnAttr(Attribute::AlwaysInline);
    }
}

/// Converting one f32 to bf16 takes a slow unit, and a pair does not. A pair
/// whose low half is 0 is also that number as an f32 again.
void roundAsPair(Instruction &instruction) {
  using namespace PatternMatch;
  Value *wide = nullptr;
  Type *f32 = instruction.getType();
  if (!f32->isFloatTy() ||
      !match(&instruction, m_FPExt(m_FPTrunc(m_Value(wide)))) ||
      wide->getType() != f32 ||
      !instruction.getOperand(0)->getType()->isBFloatTy())
    return;
  IRBuilder<> builder(&instruction);
  CallInst *pair = builder.CreateCall(
      InlineAsm::get(FunctionType::get(f32, f32, false),
                     "cvt.rn.bf16x2.f32 $0, $1, 0f00000000;", "=f,f",
                     /*hasSideEffects=*/false),
      wide);
  instruction.replaceAllUsesWith(pair);
}

/// Says what the LLVM dialect cannot.
void annotate(Instruction &instruction) {
  // They only keep neighbouring nibbles apart, and order nothing.
  if (auto *atomic = dyn_cast<AtomicRMWInst>(&instruction))
    atomic->setOrdering(AtomicOrdering::Monotonic);
  auto *call = dyn_cast<CallInst>(&instruction);
  if (!call || !call->isInlineAsm())
    return;
  call->setDoesNotThrow();
  if (cast<InlineAsm>(call->getCalledOperand())->hasSideEffects()) {
    call->setConvergent();
  } else {
    call->setDoesNotAccessMemory();
    call->addFnAttr(Attribute::WillReturn);
  }
}

} // namespace

mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp source,
                                          const CompileOptions &options) {
  std::string name = source.getName().value_or("module").str();
  LLVMContext context;
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context, name);
  if (!module)
    return failure();
  std::unique_ptr<TargetMachine> machine = createMachine();
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  for (Function &function : *module)
    for_each(instructions(function), annotate);

  // Only loads and stores are worth keeping in vectors.
  inlineIntoKernels(*module);
  runPasses(*module, *machine,
            "always-inline,function(sroa,early-cse,scalarize-masked-mem-intrin,"
            "scalarizer)");
  bool needsLibdevice = false;
  for (Function &function : *module)
    needsLibdevice |= callLibdevice(function);
  if (needsLibdevice && !linkLibdevice(*module))
    return emitError(source.getLoc(), "cannot link libdevice");
  inlineIntoKernels(*module);
  runPasses(
      *module, *machine,
      "nvvm-reflect,always-inline,globaldce,function(nvvm-intr-range,sroa,"
      "simplifycfg,instcombine<no-verify-fixpoint>,"
      "loop-mssa(loop-rotate,licm),early-cse<memssa>,"
      "instcombine<no-verify-fixpoint>,adce,simplifycfg)");
  for (Function &function : *module)
    for_each(instructions(function), roundAsPair);
  avoidNvptxFaults(*module);

  if (failed(dump(source.getLoc(), options, name + ".ll",
                  [&](raw_ostream &out) { out << *module; })))
    return failure();
  std::string ptx = emitCode(*module, *machine, CodeGenFileType::AssemblyFile);
  if (failed(dump(source.getLoc(), options, name + ".ptx",
                  [&](raw_ostream &out) { out << ptx; })))
    return failure();
  return ptx;
}

} // namespace tercet::hopper
