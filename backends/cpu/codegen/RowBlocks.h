#ifndef TERCET_BACKENDS_CPU_CODEGEN_ROWBLOCKS_H
#define TERCET_BACKENDS_CPU_CODEGEN_ROWBLOCKS_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Shares a matmul among tasks. A unit of work is a block of rows, which all
/// meet one matrix of B, by one of the parts that B's columns are cut into.
///
/// The blocks of a grouped contraction depend on its data. There a unit weighs
/// as much as it has rows, so that lopsided groups still fill all tasks.
class RowBlocks {
public:
  /// A block has at most `height` rows. Not for use inside a loop.
  RowBlocks(MatmulScope &operands, Index height, Index parts, Index tasks);

  using Body =
      llvm::function_ref<void(const Point &origin, Range rows, Range parts)>;
  /// Visits the blocks of which this task has any parts.
  void forEach(Body body);

private:
  void forGroups(const Contraction::Groups &groups, Body body);

  MatmulScope &operands;
  Index height;
  Index parts;
  /// This task's units, or their weight.
  Range own;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ROWBLOCKS_H
