#ifndef TERCET_COMPILER_GRAPH_ATTENTION_H
#define TERCET_COMPILER_GRAPH_ATTENTION_H

#include "compiler/ir/KernelOps.h"

namespace tercet {

/// Makes `softmax` and the contractions on either side of it one
/// `tercet.attention`, if they have its form and are worth being one kernel.
void raiseAttention(RowsOp softmax, bool takesGathers);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_ATTENTION_H
