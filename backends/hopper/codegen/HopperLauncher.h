#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERLAUNCHER_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERLAUNCHER_H

#include "backends/hopper/codegen/Entries.h"
#include "backends/hopper/codegen/ir/Dialect.h"
#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::hopper {

class HopperLauncher final : public gpu::Launcher {
public:
  HopperLauncher(gpu::HostFunction &host, mlir::func::FuncOp kernel,
                 const CompileOptions &options);

  /// `registers` is as in `Entry`.
  bool launchWithRegisters(llvm::StringRef name, gpu::Grid grid,
                           std::optional<int64_t> registers,
                           llvm::function_ref<void()> body);
  void launchClusters(llvm::StringRef name, gpu::Grid grid,
                      Index blocksPerCluster, std::optional<int64_t> registers,
                      llvm::function_ref<void()> body);
  /// `request` has the words of a `TensorMapRequest` after its address.
  void mapTensor(int64_t slot, mlir::Value buffer,
                 llvm::ArrayRef<Index> request);

  Index countMultiprocessors() override { return host.getDeviceWord(); }
  Index fitThreads(Index wanted) override {
    return wanted.roundUp(gpu::kWarp).min(traits.threads);
  }
  mlir::Value getShared(int64_t offset, mlir::Type element,
                        int64_t count) override {
    return referToShared(b, offset, element, count);
  }
  Index getBlock() override;
  Index getThread() override;
  Index getSubgroupSize() override { return {b, gpu::kWarp}; }
  mlir::Value shuffle(mlir::Value word, int64_t mask) override;
  void synchronize() override;
  void synchronizeOrLeave(Index threads) override;
  void synchronizeWithDevice() override { synchronize(); }
  mlir::Value addAtomically(mlir::Value counters, Index which,
                            mlir::Value amount) override;
  mlir::Value addDot(mlir::Value x, mlir::Value y, mlir::Value sum) override;

  /// One for each launch.
  std::vector<Entry> entries;
  /// Whether any WGMMA has an operand in registers.
  bool hasRegisterOperands = false;

private:
  void beginBody(mlir::Block &body) override;
  Index adopt(size_t ordinal, gpu::Entry &entry,
              mlir::ModuleOp library) override;

  /// For each launch, the blocks in a cluster.
  std::vector<Index> clusters;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERLAUNCHER_H
