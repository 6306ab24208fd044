// Attention with few queries, as in decoding. Its time goes into reading the
// keys and values, so those are split over the device and read once.

#ifndef TERCET_COMPILER_CODEGEN_GPU_SPLITATTENTION_H
#define TERCET_COMPILER_CODEGEN_GPU_SPLITATTENTION_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

bool canSplitKeys(Launcher &launcher, const Attention &attention);
/// An `i1`: whether there are too few for a tile of them.
mlir::Value hasFewQueries(Launcher &launcher, const Attention &attention);
void emitSplittingKeys(Launcher &launcher, const Attention &attention);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_SPLITATTENTION_H
