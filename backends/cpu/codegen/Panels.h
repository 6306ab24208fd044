#ifndef TERCET_BACKENDS_CPU_CODEGEN_PANELS_H
#define TERCET_BACKENDS_CPU_CODEGEN_PANELS_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Packs a block of a B that is no weight, as microkernels read it. Each panel
/// takes `panelSize` elements of `to`, from `offset` on. `beforeRun` gets a
/// point of each row or column that is read, whichever is contiguous.
void packPanels(MatmulScope &operands, const Point &origin, Range panels,
                Range depth, mlir::Value to, Index offset, Index panelSize,
                llvm::function_ref<void(const Point &)> beforeRun = nullptr);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_PANELS_H
