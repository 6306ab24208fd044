#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_MAINLOOP_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_MAINLOOP_H

#include "backends/hopper/codegen/wgmma/Schedule.h"
#include "backends/hopper/codegen/wgmma/TileValues.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"

namespace tercet::hopper {

/// What a consumer warpgroup does for one piece of work, up to its sums.
class MainLoop {
public:
  /// `needsFence` says whether threads may have written the stages.
  MainLoop(Builder &b, const Tiling &tiling, const Ring &ring, const Work &work,
           Bits warp, mlir::Value needsFence);

  /// Gives a vector of this thread's sums, and moves `position` on.
  mlir::Value emit(Ring::Position &position);

private:
  /// One turn of the loop.
  struct Turn {
    Ring::Position position;
    Bits address;
    mlir::Value isFirst;
    /// A, in the layout that WGMMA takes, and where its zeros start.
    mlir::Value operand;
    mlir::Value limit;
  };

  void fetchRowValues();
  Turn startTurn(Index stage, Ring::Position position);

  mlir::Value describe(const Turn &turn, int side, int64_t step);
  /// A's registers, or its descriptor.
  mlir::Value getA(const Turn &turn, int64_t step);
  mlir::Value multiply(const Turn &turn, int64_t step, mlir::Value a,
                       mlir::Value sums, bool overwrites);

  mlir::Value accumulateFromShared(const Turn &turn, mlir::Value sums);
  mlir::Value accumulateFromRegisters(const Turn &turn, mlir::Value sums);
  mlir::Value accumulateBlocks(const Turn &turn, mlir::Value totals);
  mlir::Value promote(const Turn &turn, int64_t k, mlir::Value sums,
                      mlir::Value totals);

  Builder &b;
  const Tiling &tiling;
  const Arithmetic &arithmetic;
  const Ring &ring;
  const Work &work;
  Bits warp;
  mlir::Value needsFence;
  /// Of the tensor cores.
  mlir::VectorType sumType;
  TileValues decoded;
  std::array<TileValues, 2> scales;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_MAINLOOP_H
