#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H

#include "backends/hopper/codegen/wgmma/Schedule.h"
#include "compiler/codegen/gpu/Widening.h"

namespace tercet::hopper {

/// Takes the sums from the registers of the consumers to the results. If k is
/// split, or the epilogue can fail and so must not strand other warps, they go
/// by way of scratch and a second launch.
class Epilogue {
public:
  /// Builds the host's part.
  Epilogue(HopperLauncher &launcher, gpu::Matmul &matmul,
           const Arithmetic &arithmetic, Index splits);

  /// For a consumer warp.
  void emit(const Tiling &tiling, const Work &work, Index warp,
            mlir::Value sums);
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
  Lanes locatePart(const LaneBuilder &lanes, Index split, Index matrix,
                   Lines lines) const;

  HopperLauncher &launcher;
  Builder &b;
  gpu::Matmul &matmul;
  const Arithmetic &arithmetic;
  /// The side that lanes run along.
  int along;
  gpu::Widening widening;
  Index splits;
  mlir::Value isDirect;
  /// [split][matrix][line of the other side][line of that one]
  std::optional<TensorView> parts;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EPILOGUE_H
