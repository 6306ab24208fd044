// Scales that apply to sums, and not to elements (Arithmetic.h).

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PROMOTION_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PROMOTION_H

#include "backends/hopper/codegen/wgmma/Arithmetic.h"

namespace tercet::hopper {

/// Adds a block's sums to the totals, in `sumType`. `scales` has each side's
/// for each sum, or none.
Values promoteSums(Builder &b, const Arithmetic &arithmetic, mlir::Type sumType,
                   mlir::ValueRange sums, mlir::ValueRange totals,
                   const std::array<Values, 2> &scales);

/// Applies the scales that are not promoted, at `point`.
mlir::Value scaleTotals(const LaneBuilder &lanes, const gpu::Matmul &matmul,
                        const Arithmetic &arithmetic, const gpu::Point &point,
                        mlir::Value totals);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PROMOTION_H
