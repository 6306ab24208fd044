// With one line of B, each element of A is used once, so shared memory would
// only be a detour. A weight that is packed for WGMMA already lies as a warp's
// registers want it, and `mma.sync` takes A in the same layout. So each warp
// loads 16 lines of a stage straight from global memory, and multiplies them.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDMATVEC_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDMATVEC_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/wgmma/Tiling.h"
#include "compiler/codegen/gpu/Matvec.h"

namespace tercet::hopper {

/// Whether all of A is packed, and nothing of B.
bool suitsPackedMatvec(const HopperLauncher &launcher, const Tiling &tiling);
/// It keeps copies of the tiling and of what that refers to.
std::unique_ptr<gpu::Matvec> createPackedMatvec(HopperLauncher &launcher,
                                                const Tiling &tiling);

/// Launches one for each line of B, with the matrix that the line chooses if
/// the contraction is grouped.
void launchPackedMatvecs(HopperLauncher &launcher, const Tiling &tiling);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDMATVEC_H
