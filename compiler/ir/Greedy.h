#ifndef TERCET_COMPILER_IR_GREEDY_H
#define TERCET_COMPILER_IR_GREEDY_H

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace tercet {

/// For applying patterns to IR whose regions have one block each. Simplifying
/// such regions finds only dead ops, which the driver removes anyway, and its
/// liveness analysis would take half of a pass's time.
inline mlir::GreedyRewriteConfig getGreedyConfig() {
  return mlir::GreedyRewriteConfig().setRegionSimplificationLevel(
      mlir::GreedySimplifyRegionLevel::Disabled);
}

} // namespace tercet

#endif // TERCET_COMPILER_IR_GREEDY_H
