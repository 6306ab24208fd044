#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H

#include "backends/hopper/codegen/wgmma/BoxStores.h"
#include "compiler/codegen/gpu/Widening.h"

namespace tercet::hopper {

/// Takes the sums from the registers of the consumers to the results. If k is
/// split, they go by way of scratch, and the last warp to leave its part of
/// some rows adds all their parts, in order. If the epilogue can fail, and so
/// must not strand other warps, a second launch does that.
class Epilogue {
public:
  /// Builds the host's part.
  Epilogue(HopperLauncher &launcher, gpu::Matmul &matmul,
           const Arithmetic &arithmetic, const Schedule &schedule,
           int64_t warps);

  /// For the host, before the main launch.
  void prepare(const Tiling &tiling);
  /// For a consumer warp: after each tile, and after the last.
  void emit(const Tiling &tiling, const Work &work, Index warp,
            mlir::Value sums);
  void close();
  /// For the host, after the main launch.
  void emitSecondLaunch();

private:
  /// A line of each side.
  using Lines = std::array<Index, 2>;

  Index getSlot(Index row, Index column) const;
  void stage(const TensorView &staging, Index piece, int64_t columns,
             mlir::Value sums);
  void finish(const LaneBuilder &lanes, const gpu::Point &origin, Lines lines,
              mlir::Value sums);
  void addParts(Index matrix, Lines lines);
  void addPartsIfLast(const Tiling &tiling, const Work &work, Index warp,
                      Lines first);
  Lanes locatePart(const LaneBuilder &lanes, Index split, Index matrix,
                   Lines lines) const;

  HopperLauncher &launcher;
  Builder &b;
  gpu::Matmul &matmul;
  const Arithmetic &arithmetic;
  /// The side that lanes run along.
  int along;
  gpu::Widening widening;
  const Schedule &schedule;
  mlir::Value isDirect, takesSecondLaunch, isStoredByTma;
  BoxStores boxes;
  /// One for each consumer warp of each tile.
  mlir::Value counters;
  /// [split][matrix][line of the other side][line of that one]
  std::optional<TensorView> parts;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H
