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

  void emit(const Ring &ring) const;

  /// Otherwise one thread starts all the copies.
  mlir::Value usesThreads;
  Index threads;
  /// Two blocks whose tiles have the same columns load half of B each.
  Index blocksPerCluster;

private:
  void fill(const Loader::Request &request) const;

  HopperLauncher &launcher;
  Builder &b;
  const Schedule &schedule;
  llvm::SmallVector<Loader, 4> loaders;
  Index bulkBytes;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PRODUCER_H
