#include "backends/hopper/codegen/HopperBackend.h"

#include "backends/hopper/abi/Executable_generated.h"
#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/Nvptx.h"
#include "backends/hopper/codegen/Ptxas.h"
#include "backends/hopper/codegen/attention/FlashKernel.h"
#include "backends/hopper/codegen/layouts/Passes.h"
#include "backends/hopper/codegen/wgmma/WgmmaKernel.h"
#include "compiler/Backend.h"
#include "compiler/Dump.h"
#include "compiler/RunPasses.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/gpu/FlatBuffers.h"
#include "compiler/codegen/gpu/Generator.h"
#include "compiler/codegen/gpu/ir/Dialect.h"
#include "compiler/codegen/native/Native.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

class Generator final : public gpu::Generator {
public:
  Generator(MLIRContext &context, const CompileOptions &options,
            bool wantsCubin)
      : gpu::Generator(context, options, "hopper", kLauncherPrefix),
        ptxas(wantsCubin ? Ptxas::find() : std::nullopt),
        // With no ptxas, the code must be right whichever driver compiles it.
        // PTX that is asked for keeps its register operands, and old drivers
        // refuse it.
        mayUseRegisters(ptxas || !wantsCubin) {
    context.loadDialect<HopperDialect, NVVM::NVVMDialect>();
    PassManager passes(&context, ModuleOp::getOperationName(),
                       PassManager::Nesting::Implicit);
    addLowering(passes);
    loadDialects(context, passes);
  }

private:
  std::string describe() const override {
    return ptxas             ? ptxas->banner
           : mayUseRegisters ? "PTX"
                             : "PTX for any driver";
  }

  SmallVector<StringRef> listPaths() const override { return {"wgmma"}; }
  std::optional<Configuration>
  chooseMatmul(gpu::Launcher &launcher, gpu::Matmul &matmul) const override {
    return chooseWgmma(static_cast<HopperLauncher &>(launcher), matmul,
                       mayUseRegisters);
  }
  std::string emitMatmul(gpu::Launcher &launcher, gpu::Matmul &matmul,
                         StringRef,
                         const ConfigurationReader &reader) const override {
    return emitWgmma(static_cast<HopperLauncher &>(launcher), matmul,
                     mayUseRegisters, reader);
  }
  std::unique_ptr<gpu::Matvec>
  createMatvec(gpu::Launcher &launcher, const gpu::Matmul &matmul, int thin,
               const ConfigurationReader &reader) const override {
    return hopper::createMatvec(static_cast<HopperLauncher &>(launcher), matmul,
                                thin, mayUseRegisters, reader);
  }
  Value takesAttention(gpu::Launcher &launcher,
                       const Attention &attention) const override {
    return mayUseRegisters ? suitsFlash(launcher, attention)
                           : flag(launcher.b, false);
  }
  std::string emitAttention(gpu::Launcher &launcher,
                            const Attention &attention) const override {
    return emitFlash(static_cast<HopperLauncher &>(launcher), attention);
  }

  std::unique_ptr<gpu::Launcher>
  createLauncher(gpu::HostFunction &host, func::FuncOp kernel) const override {
    return std::make_unique<HopperLauncher>(host, kernel, options);
  }

  Compilation prepareEntries(gpu::Launcher &launcher,
                             ModuleOp library) const override {
    auto &own = static_cast<HopperLauncher &>(launcher);
    return std::bind_front(&Generator::compileEntries, this, library,
                           own.entries, own.hasRegisterOperands);
  }

  artifact::Executable
  pack(StringRef launchers,
       ArrayRef<ArrayRef<std::string>> entries) const override {
    format::ExecutableT executable;
    executable.launchers.assign(launchers.begin(), launchers.end());
    executable.replays = options.isEnabled(kReplay);
    for (ArrayRef<std::string> objects : entries)
      executable.modules.push_back(
          gpu::deserialize<format::ModuleT>(objects[0]));
    return {.features = {"sm_90a"}, .code = gpu::serialize(executable)};
  }

  void addLowering(OpPassManager &passes) const {
    if (options.isEnabled(kWgmmaRegisterOperand))
      passes.addPass(createPropagateLayouts());
    passes.addPass(createLowerLayouts());
    // A WGMMA must keep its place, which a tile op need not.
    passes.addPass(createLowerTiles());
    passes.addPass(createSimplify());
    passes.addPass(createCSEPass());
    if (options.isEnabled(kAlignment))
      passes.addPass(createStateAlignment());
    addLoweringToLLVM(passes, /*convertsBFloat16=*/true);
  }

  /// Gives one object, a `format::Module`.
  FailureOr<Objects> compileEntries(ModuleOp module, ArrayRef<Entry> entries,
                                    bool hasRegisterOperands) const {
    PassManager passes(module->getName(), PassManager::Nesting::Implicit);
    addLowering(passes);
    if (failed(runAndVerify(passes, module, options)))
      return failure();
    format::ModuleT described;
    described.has_register_operands = hasRegisterOperands;
    numberStrings(module, described.strings);
    for (const Entry &entry : entries) {
      entry.markAsKernel(module);
      described.entries.emplace_back(new format::EntryT{
          .name = entry.name,
          .shared_bytes = static_cast<uint32_t>(entry.sharedBytes),
          .tensor_maps = static_cast<uint32_t>(entry.tensorMaps),
          .can_fail = entry.canFail,
          .starts_early = entry.startsEarly,
          .takes_row = entry.takesRow,
          .is_in_row = entry.isInRow});
    }
    FailureOr<std::string> ptx = compileToPtx(module, options);
    if (failed(ptx))
      return failure();
    described.ptx = *ptx;
    if (ptxas && !entries.empty()) {
      FailureOr<std::string> cubin = ptxas->assemble(module.getLoc(), *ptx);
      if (failed(cubin) ||
          failed(dump(nowhere, options, *module.getName() + ".cubin",
                      [&](raw_ostream &out) { out << *cubin; })))
        return failure();
      described.cubin.assign(cubin->begin(), cubin->end());
    }
    return Objects{gpu::serialize(described)};
  }

  std::optional<Ptxas> ptxas;
  /// Whether a WGMMA may have an operand in registers.
  bool mayUseRegisters;
};

class HopperBackend final : public Backend {
  StringRef getName() const override { return "hopper"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<HopperDialect, gpu::GpuDialect, NVVM::NVVMDialect>();
    registerNVVMDialectTranslation(registry);
  }

  void registerPasses() const override { registerLayoutsPasses(); }

  FailureOr<CodeGenerators>
  createGenerators(MLIRContext &context,
                   const CompileOptions &options) const override {
    auto profile = options.profiles.find("hopper");
    bool wantsCubin =
        profile == options.profiles.end() || profile->second == "cubin";
    if (!wantsCubin && profile->second != "ptx")
      return emitError(UnknownLoc::get(&context),
                       "code for hopper has no form '")
             << profile->second << "'; give cubin or ptx";
    CodeGenerators generators;
    generators.push_back(
        std::make_unique<Generator>(context, options, wantsCubin));
    return generators;
  }
};

} // namespace

const Backend *getBackend() {
  static const HopperBackend backend;
  return &backend;
}

} // namespace tercet::hopper
