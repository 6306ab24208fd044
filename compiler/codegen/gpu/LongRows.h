// A few long rows, as the logits of a language model are, would leave a GPU
// idle at a block for each. Each stage is then a launch, in which many blocks
// share a row. The last of them to end combines their parts, in a fixed order.

#ifndef TERCET_COMPILER_CODEGEN_GPU_LONGROWS_H
#define TERCET_COMPILER_CODEGEN_GPU_LONGROWS_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// As `emitRows`. Gives whether it has also built that other way, for launches
/// with few rows.
bool emitRowsOfAnyLength(Launcher &launcher,
                         llvm::MutableArrayRef<StageShape> shapes,
                         unsigned rowRank);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_LONGROWS_H
