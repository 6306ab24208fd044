#include "backends/hopper/codegen/HopperBackend.h"

#include "backends/hopper/abi/Executable_generated.h"
#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/Nvptx.h"
#include "backends/hopper/codegen/Ptxas.h"
#include "backends/hopper/codegen/layouts/Passes.h"
#include "backends/hopper/codegen/wgmma/WgmmaKernel.h"
#include "compiler/Backend.h"
#include "compiler/Dump.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/gpu/Kernels.h"
#include "compiler/codegen/gpu/ir/Dialect.h"
#include "compiler/codegen/native/Native.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

#include <mutex>

using namespace mlir;

namespace tercet::hopper {
namespace {

/// One compilation. There is a module of entries for each kernel, and one
/// module of all the launchers.
class Compilation {
public:
  Compilation(MLIRContext &context, const CompileOptions &options,
              bool mayUseRegisters)
      : options(options), mayUseRegisters(mayUseRegisters),
        nowhere(UnknownLoc::get(&context)),
        launchers(ModuleOp::create(nowhere, "hopper-launchers")),
        library(ModuleOp::create(nowhere)) {}

  FailureOr<CompiledKernels> run(ArrayRef<func::FuncOp> kernels,
                                 const std::optional<Ptxas> &ptxas) {
    for (func::FuncOp kernel : kernels)
      emit(kernel);
    if (failed(dump(*library, options, "hopper-kernels")) ||
        failed(dump(*launchers, options, "hopper-launchers")) ||
        failed(lowerEntries()) || failed(compileEntries(ptxas)) ||
        failed(compileLaunchers()))
      return failure();
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(format::Executable::Pack(builder, &executable));
    compiled.code.assign(builder.GetBufferPointer(),
                         builder.GetBufferPointer() + builder.GetSize());
    compiled.features = {"sm_90a"};
    return compiled;
  }

private:
  void emit(func::FuncOp original) {
    // The WGMMA path adds to the kernel's arithmetic.
    OwningOpRef<func::FuncOp> kernel = original.clone();
    gpu::HostFunction host(*launchers, *kernel,
                           kLauncherPrefix +
                               std::to_string(executable.modules.size()));
    HopperLauncher launcher(host, *kernel, options);
    auto &packings = compiled.packings.emplace_back();
    bool hasRegisterOperands = false;
    compiled.paths.push_back(gpu::emitKernel(launcher, [&] {
      std::optional<WgmmaKernel> wgmma = emitWgmma(launcher, mayUseRegisters);
      if (!wgmma)
        return gpu::emitPart(launcher).str();
      packings.merge(wgmma->packings);
      hasRegisterOperands |= wgmma->hasRegisterOperands;
      return wgmma->path;
    }));

    auto module =
        ModuleOp::create(kernel->getLoc(), "hopper-" + kernel->getName().str());
    library->push_back(module);
    auto &described = executable.modules.emplace_back(new format::ModuleT);
    described->has_register_operands = hasRegisterOperands;
    for (const Entry &entry : entries.emplace_back(launcher.finish(module)))
      described->entries.emplace_back(new format::EntryT{
          .name = entry.name,
          .shared_bytes = static_cast<uint32_t>(entry.sharedBytes),
          .tensor_maps = static_cast<uint32_t>(entry.tensorMaps),
          .can_fail = entry.canFail,
          .starts_early = entry.startsEarly});
  }

  LogicalResult lowerEntries() {
    PassManager passes(library.get()->getName(),
                       PassManager::Nesting::Implicit);
    OpPassManager &each = passes.nest<ModuleOp>();
    if (options.isEnabled(kWgmmaRegisterOperand))
      each.addPass(createPropagateLayouts());
    each.addPass(createLowerLayouts());
    // A WGMMA must keep its place, which a tile op need not.
    each.addPass(createLowerTiles());
    each.addPass(createSimplify());
    each.addPass(createCSEPass());
    if (options.isEnabled(kAlignment))
      each.addPass(createStateAlignment());
    addLoweringToLLVM(each, /*convertsBFloat16=*/true);
    return passes.run(*library);
  }

  LogicalResult compileEntries(const std::optional<Ptxas> &ptxas) {
    auto modules = llvm::to_vector(library->getOps<ModuleOp>());
    for (auto [module, own] : llvm::zip(modules, entries)) {
      numberStrings(module, executable.strings);
      for (const Entry &entry : own)
        entry.markAsKernel(module);
    }
    std::mutex mutex;
    int started = 0;
    return failableParallelForEachN(
        nowhere.getContext(), 0, modules.size(), [&](size_t i) noexcept {
          {
            std::scoped_lock lock(mutex);
            options.report("kernels", started++,
                           static_cast<int>(modules.size()));
          }
          return compileModule(modules[i], ptxas, *executable.modules[i]);
        });
  }

  LogicalResult compileModule(ModuleOp module,
                              const std::optional<Ptxas> &ptxas,
                              format::ModuleT &described) const {
    FailureOr<std::string> ptx = compileToPtx(module, options);
    if (failed(ptx))
      return failure();
    described.ptx = *ptx;
    if (!ptxas || described.entries.empty())
      return success();
    FailureOr<std::string> cubin = ptxas->assemble(module.getLoc(), *ptx);
    if (failed(cubin))
      return failure();
    described.cubin.assign(cubin->begin(), cubin->end());
    return dump(nowhere, options, *module.getName() + ".cubin",
                [&](raw_ostream &out) { out << *cubin; });
  }

  LogicalResult compileLaunchers() {
    FailureOr<std::string> code =
        gpu::compileHostFunctions(*launchers, options);
    if (succeeded(code))
      executable.launchers.assign(code->begin(), code->end());
    return code;
  }

  const CompileOptions &options;
  /// Whether a WGMMA may have an operand in registers.
  bool mayUseRegisters;
  Location nowhere;
  OwningOpRef<ModuleOp> launchers;
  OwningOpRef<ModuleOp> library;
  /// Of each module of the library.
  std::vector<std::vector<Entry>> entries;
  format::ExecutableT executable;
  CompiledKernels compiled;
};

class HopperBackend final : public Backend {
  StringRef getName() const override { return "hopper"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<HopperDialect, gpu::GpuDialect, NVVM::NVVMDialect>();
    registerNVVMDialectTranslation(registry);
  }

  void registerPasses() const override { registerLayoutsPasses(); }

  FailureOr<CompiledKernels>
  compile(MLIRContext &context, ArrayRef<func::FuncOp> kernels,
          const CompileOptions &options) const override {
    auto profile = options.profiles.find("hopper");
    bool wantsCubin =
        profile == options.profiles.end() || profile->second == "cubin";
    if (!wantsCubin && profile->second != "ptx")
      return emitError(UnknownLoc::get(&context),
                       "code for hopper has no form '")
             << profile->second << "'; give cubin or ptx";
    context.loadDialect<HopperDialect, gpu::GpuDialect, NVVM::NVVMDialect,
                        memref::MemRefDialect, scf::SCFDialect,
                        tensor::TensorDialect>();
    std::optional<Ptxas> ptxas = wantsCubin ? Ptxas::find() : std::nullopt;
    // With no ptxas, the code must be right whichever driver compiles it. PTX
    // that is asked for keeps its register operands, and old drivers refuse it.
    return Compilation(context, options,
                       /*mayUseRegisters=*/ptxas || !wantsCubin)
        .run(kernels, ptxas);
  }
};

} // namespace

const Backend *getBackend() {
  static const HopperBackend backend;
  return &backend;
}

} // namespace tercet::hopper
