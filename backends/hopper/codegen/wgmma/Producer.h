#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PRODUCER_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PRODUCER_H

#include "backends/hopper/codegen/wgmma/Loader.h"

namespace tercet::hopper {

/// The warpgroup that fills the ring.
class Producer {
public:
  /// Builds the host's part.
  Producer(HopperLauncher &launcher, const Tiling &tiling,
           const Schedule &schedule);

  /// Where blocks share a multiprocessor, idle threads would take registers.
  int64_t countThreads() const;
  void emit(const Ring &ring, mlir::Value isFirstWarp) const;

  /// Otherwise one thread starts all the copies.
  mlir::Value usesThreads;
  Index threads;
  /// Two blocks whose tiles have the same columns load half of B each.
  Index blocksPerCluster;

private:
  void forStages(const Ring &ring,
                 llvm::function_ref<void(const Loader::Request &)> fill) const;
  void loadInBulk(const Loader &loader, const Loader::Request &request) const;
  void fillAlone(const Loader::Request &request) const;
  void fillTogether(const Loader::Request &request) const;

  HopperLauncher &launcher;
  Builder &b;
  const Tiling &tiling;
  const Schedule &schedule;
  llvm::SmallVector<Loader, 4> loaders;
  Index bulkBytes;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PRODUCER_H
