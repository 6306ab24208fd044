// While a language model decodes, each matmul has one row, and a GPU takes
// longer to launch the small ops between them than to run them. So these become
// one kernel:
//
//   norm, quantise  ->  queries, keys, values  ->  rotate, write to the cache
//   the prologue        contractions of one input  the tail
//
// Sizes are judged as if each dynamic one were 1. For any other sizes, the
// kernel launches its parts one by one.

#ifndef TERCET_COMPILER_GRAPH_COMPOUNDS_H
#define TERCET_COMPILER_GRAPH_COMPOUNDS_H

#include "compiler/graph/Outliner.h"

namespace tercet {

/// Joins some of `groups` into compound kernels (ir/Kernel.h), and moves ops
/// down to make way.
void formCompounds(llvm::SmallVectorImpl<KernelGroup> &groups);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_COMPOUNDS_H
