#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H

#include "backends/vulkan/codegen/Checks.h"
#include "backends/vulkan/codegen/Profile.h"
#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::vulkan {

class VulkanLauncher final : public gpu::Launcher {
public:
  VulkanLauncher(gpu::HostFunction &host, mlir::func::FuncOp kernel,
                 const CompileOptions &options, const Profile &profile);

  Index countMultiprocessors() override;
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
  void synchronizeWithDevice() override;
  mlir::Value addAtomically(mlir::Value counters, Index which,
                            mlir::Value amount) override;
  mlir::Value addDot(mlir::Value x, mlir::Value y, mlir::Value sum) override;

  const Profile &profile;
  /// Its entries are as yet without code. Each has a module in the library.
  format::KernelT described;
  /// What cooperative matrices need of the device.
  Features needed;

private:
  void beginBody(mlir::Block &body) override;
  Index adopt(size_t ordinal, gpu::Entry &entry,
              mlir::ModuleOp library) override;
  Index getArgument(EntryArgument argument);

  /// One for each launch.
  std::vector<StopFlag> stops;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_VULKANLAUNCHER_H
