#include "backends/vulkan/codegen/VulkanBackend.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/CooperativeKernel.h"
#include "backends/vulkan/codegen/DotKernel.h"
#include "backends/vulkan/codegen/Lowering.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/Backend.h"
#include "compiler/codegen/gpu/FlatBuffers.h"
#include "compiler/codegen/gpu/Generator.h"
#include "compiler/codegen/gpu/ir/Dialect.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

class Generator final : public gpu::Generator {
public:
  Generator(MLIRContext &context, const CompileOptions &options,
            Profile profile, std::string variant)
      : gpu::Generator(context, options, "vulkan", kLauncherPrefix),
        profile(std::move(profile)), variant(std::move(variant)) {}

private:
  std::string describe() const override {
    std::string text = llvm::join(profile.features, ",");
    for (CooperativeAttr matrix : profile.matrices)
      text += "," + llvm::join(profile.getFeatures(matrix), ",");
    return text;
  }

  std::string describeFor(func::FuncOp kernel,
                          StringRef configuration) const override {
    return configuration.contains("cooperative") ||
                   configuration.contains("drawn")
               ? describe()
               : llvm::join(profile.narrowTo(kernel).features, ",");
  }

  SmallVector<StringRef> listPaths() const override {
    return {"cooperative", "dots"};
  }
  std::optional<Configuration>
  chooseMatmul(gpu::Launcher &, gpu::Matmul &matmul) const override {
    std::optional<Configuration> chosen = chooseCooperative(profile, matmul);
    return chosen || !options.isEnabled(kIntegerDots) ? chosen
                                                      : chooseDots(matmul);
  }
  std::string emitMatmul(gpu::Launcher &launcher, gpu::Matmul &matmul,
                         StringRef path,
                         const ConfigurationReader &reader) const override {
    if (path == "dots") {
      emitDots(launcher, matmul, reader);
      return "tiles of integer dot products";
    }
    emitCooperative(static_cast<VulkanLauncher &>(launcher), matmul, reader);
    return "cooperative matrices";
  }

  std::unique_ptr<gpu::Launcher>
  createLauncher(gpu::HostFunction &host, func::FuncOp kernel) const override {
    return std::make_unique<VulkanLauncher>(host, kernel, options, profile);
  }

  Compilation prepareEntries(gpu::Launcher &launcher,
                             ModuleOp library) const override {
    auto &own = static_cast<VulkanLauncher &>(launcher);
    return std::bind_front(&Generator::compileEntries, this, library,
                           own.described, own.needed,
                           profile.narrowTo(own.kernel));
  }

  artifact::Executable
  pack(StringRef launchers,
       ArrayRef<ArrayRef<std::string>> entries) const override {
    format::ExecutableT executable;
    executable.launchers.assign(launchers.begin(), launchers.end());
    executable.replays = options.isEnabled(kReplay);
    Features needed(kBasicFeatures.begin(), kBasicFeatures.end());
    for (ArrayRef<std::string> objects : entries) {
      executable.kernels.push_back(
          gpu::deserialize<format::KernelT>(objects[0]));
      needed.insert(objects.begin() + 1, objects.end());
    }
    return {.features = {needed.begin(), needed.end()},
            .code = gpu::serialize(executable),
            .variant = variant};
  }

  /// Gives a `format::Kernel`, and then each feature that it needs.
  FailureOr<Objects> compileEntries(ModuleOp library, format::KernelT kernel,
                                    Features needed,
                                    const Profile &used) const {
    for (auto [module, entry] : llvm::zip_equal(
             llvm::to_vector(library.getOps<ModuleOp>()), kernel.entries)) {
      FailureOr<Shader> shader = compileEntry(module, used, options);
      if (failed(shader))
        return failure();
      entry->spirv.assign(shader->spirv.begin(), shader->spirv.end());
      needed.merge(shader->features);
    }
    Objects objects = {gpu::serialize(kernel)};
    llvm::append_range(objects, needed);
    return objects;
  }

  Profile profile;
  /// Empty if the target has no other.
  std::string variant;
};

class VulkanBackend final : public Backend {
  StringRef getName() const override { return "vulkan"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<VulkanDialect, gpu::GpuDialect, spirv::SPIRVDialect>();
  }

  void registerPasses() const override { registerVulkanPasses(); }

  FailureOr<CodeGenerators>
  createGenerators(MLIRContext &context,
                   const CompileOptions &options) const override {
    context.loadDialect<VulkanDialect, spirv::SPIRVDialect>();
    auto named = options.profiles.find("vulkan");
    std::vector<Variant> variants = listVariants();
    if (named != options.profiles.end() && named->second != "all")
      variants = {{"", named->second}};
    CodeGenerators generators;
    for (const auto &[name, text] : variants) {
      FailureOr<Profile> profile = Profile::parse(context, text);
      if (failed(profile))
        return failure();
      if (!options.isEnabled(kMatrixUnits))
        profile->matrices.clear();
      CompileOptions own = options;
      if (!own.dumpDirectory.empty() && !name.empty())
        own.dumpDirectory += "/" + name;
      generators.push_back(
          std::make_unique<Generator>(context, own, *profile, name));
    }
    return generators;
  }
};

} // namespace

const Backend *getBackend() {
  static const VulkanBackend backend;
  return &backend;
}

} // namespace tercet::vulkan
