#ifndef TERCET_COMPILER_GRAPH_MASKS_H
#define TERCET_COMPILER_GRAPH_MASKS_H

#include "compiler/ir/KernelOps.h"

namespace tercet {

/// As the flags of `tercet.attention`.
struct Mask {
  bool isCausal = false;
  bool hasWindow = false;
  bool hasLength = false;
};

/// Which keys are known to be masked in the scores that `softmax` reduces. A
/// mask may select or add the least float or -infinity. It may compare
/// positions, or be a constant band, and be built anywhere earlier in the
/// program.
Mask findMask(RowsOp softmax);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_MASKS_H
