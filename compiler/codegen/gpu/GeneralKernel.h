// Kernels whose threads have nothing to do with each other.

#ifndef TERCET_COMPILER_CODEGEN_GPU_GENERALKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_GENERALKERNEL_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Each thread takes one point of the parallel loops, or a few in a row.
void emitPoints(Launcher &launcher, StageShape &shape);

/// The results at `point` of the parallel loops, any reduction done in order.
llvm::SmallVector<Lanes> computeInOrder(const StageShape &shape,
                                        const LaneBuilder &lanes, Point point);

/// Threads divide the loops along which no two points write the same element,
/// and run the others in order.
void emitIrregular(Launcher &launcher, mlir::linalg::GenericOp op);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_GENERALKERNEL_H
