#ifndef TERCET_COMPILER_GRAPH_CHAINS_H
#define TERCET_COMPILER_GRAPH_CHAINS_H

#include "compiler/graph/Outliner.h"

namespace tercet {

/// Joins rows with the contractions on either side of them, where they make a
/// chain (ir/Kernel.h) that is worth being one kernel.
void joinChains(llvm::SmallVector<KernelGroup> &groups);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_CHAINS_H
