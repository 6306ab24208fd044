#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SEGMENTS_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SEGMENTS_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::hopper {

/// The work of a grouped contraction, which only the device can know. Rows that
/// lie together and choose alike are a group, and a small launch cuts each
/// group into segments of at most one tile. Their order is left to chance, and
/// changes no result.
class Segments {
public:
  /// Builds that launch.
  Segments(HopperLauncher &launcher, const gpu::Matmul &matmul, Index length);

  // For a later launch.

  Index count() const;
  /// Its first row, and its end.
  std::pair<Index, Index> get(Index segment) const;

private:
  void list(const gpu::Matmul &matmul, Index length) const;
  Index load(int64_t column, Index row) const;
  void store(int64_t column, Index row, Index value) const;

  HopperLauncher &launcher;
  Builder &b;
  Index rows;
  mlir::Value table;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SEGMENTS_H
