#include "backends/vulkan/codegen/VulkanBackend.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/CooperativeKernel.h"
#include "backends/vulkan/codegen/Lowering.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/Backend.h"
#include "compiler/Dump.h"
#include "compiler/codegen/gpu/Kernels.h"
#include "compiler/codegen/gpu/ir/Dialect.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/IR/Threading.h"

#include <mutex>

using namespace mlir;

namespace tercet::vulkan {
namespace {

/// One compilation. There is a module for each entry, and one of all the
/// launchers.
class Compilation {
public:
  Compilation(MLIRContext &context, const CompileOptions &options,
              Profile profile)
      : options(options), profile(std::move(profile)),
        launchers(
            ModuleOp::create(UnknownLoc::get(&context), "vulkan-launchers")),
        library(ModuleOp::create(UnknownLoc::get(&context))),
        needed(kBasicFeatures.begin(), kBasicFeatures.end()) {}

  FailureOr<CompiledKernels> run(ArrayRef<func::FuncOp> kernels) {
    for (func::FuncOp kernel : kernels)
      emit(kernel);
    if (failed(dump(*library, options, "vulkan-kernels")) ||
        failed(dump(*launchers, options, "vulkan-launchers")) ||
        failed(compileEntries()))
      return failure();
    FailureOr<std::string> code =
        gpu::compileHostFunctions(*launchers, options);
    if (failed(code))
      return failure();
    executable.launchers.assign(code->begin(), code->end());

    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(format::Executable::Pack(builder, &executable));
    compiled.code.assign(builder.GetBufferPointer(),
                         builder.GetBufferPointer() + builder.GetSize());
    compiled.features.assign(needed.begin(), needed.end());
    compiled.packings.resize(kernels.size());
    return compiled;
  }

private:
  void emit(func::FuncOp kernel) {
    gpu::HostFunction host(*launchers, kernel,
                           kLauncherPrefix +
                               std::to_string(executable.kernels.size()));
    VulkanLauncher launcher(host, kernel, options, profile);
    compiled.paths.push_back(gpu::emitKernel(launcher, [&] {
      std::optional<StringRef> path = emitCooperative(launcher, needed);
      return (path ? *path : gpu::emitPart(launcher)).str();
    }));
    launcher.finish(*library, executable);
  }

  LogicalResult compileEntries() {
    auto modules = llvm::to_vector(library->getOps<ModuleOp>());
    SmallVector<format::EntryT *> entries;
    for (const auto &kernel : executable.kernels)
      for (const auto &entry : kernel->entries)
        entries.push_back(entry.get());
    std::mutex mutex;
    int done = 0;
    return failableParallelForEachN(
        library->getContext(), 0, modules.size(), [&](size_t i) noexcept {
          FailureOr<Shader> shader = compileEntry(modules[i], profile, options);
          if (failed(shader))
            return failure();
          entries[i]->spirv.assign(shader->spirv.begin(), shader->spirv.end());
          std::scoped_lock lock(mutex);
          needed.merge(shader->features);
          options.report("kernels", done++, static_cast<int>(modules.size()));
          return success();
        });
  }

  const CompileOptions &options;
  Profile profile;
  OwningOpRef<ModuleOp> launchers;
  OwningOpRef<ModuleOp> library;
  Features needed;
  format::ExecutableT executable;
  CompiledKernels compiled;
};

class VulkanBackend final : public Backend {
  StringRef getName() const override { return "vulkan"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<VulkanDialect, gpu::GpuDialect, spirv::SPIRVDialect>();
  }

  void registerPasses() const override { registerVulkanPasses(); }

  FailureOr<CompiledKernels>
  compile(MLIRContext &context, ArrayRef<func::FuncOp> kernels,
          const CompileOptions &options) const override {
    context.loadDialect<VulkanDialect, gpu::GpuDialect, LLVM::LLVMDialect,
                        math::MathDialect, memref::MemRefDialect,
                        scf::SCFDialect>();
    auto named = options.profiles.find("vulkan");
    FailureOr<Profile> profile = Profile::parse(
        context, named == options.profiles.end() ? "portable" : named->second);
    if (failed(profile))
      return failure();
    return Compilation(context, options, *profile).run(kernels);
  }
};

} // namespace

const Backend *getBackend() {
  static const VulkanBackend backend;
  return &backend;
}

} // namespace tercet::vulkan
