#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H

#include "backends/vulkan/codegen/Checks.h"
#include "backends/vulkan/codegen/Profile.h"
#include "compiler/codegen/gpu/Launcher.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tercet::vulkan {

class VulkanLauncher final : public gpu::Launcher {
public:
  VulkanLauncher(gpu::HostFunction &host, mlir::func::FuncOp kernel,
                 const CompileOptions &options, const Profile &profile);

  void launch(llvm::StringRef name, gpu::Grid grid,
              llvm::function_ref<void()> body) override;
  mlir::Value allocateScratch(mlir::Type element, Index count) override;
  /// Vulkan does not tell. This is a large GPU's.
  Index countMultiprocessors() override { return {b, 64}; }
  Index fitThreads(Index wanted) override;
  mlir::Value getShared(int64_t offset, mlir::Type element,
                        int64_t count) override;
  Index getBlock() override { return getArgument(kBlock); }
  Index getThread() override { return getArgument(kThread); }
  Index divideThread(int64_t by) override;
  Index getSubgroupSize() override { return getArgument(kSubgroup); }
  mlir::Value shuffle(mlir::Value word, int64_t mask) override;
  void synchronize() override;
  void synchronizeOrLeave(Index threads) override;

  /// Ends the host's function. Each body becomes a module in `library`, and an
  /// entry, as yet without code, of a new kernel of `executable`.
  void finish(mlir::ModuleOp library, format::ExecutableT &executable);

  const Profile &profile;

private:
  struct Launch {
    std::string name;
    mlir::scf::ExecuteRegionOp body;
    gpu::Grid grid;
    StopFlag stop;
  };

  Index getArgument(EntryArgument argument);

  std::vector<Launch> launches;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H
