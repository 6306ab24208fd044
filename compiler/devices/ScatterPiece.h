// A scatter into a part of its destination.

#ifndef TERCET_COMPILER_DEVICES_SCATTERPIECE_H
#define TERCET_COMPILER_DEVICES_SCATTERPIECE_H

#include "compiler/devices/Pieces.h"
#include "compiler/ir/Ops.h"

namespace tercet {

/// Indices choose along a dimension only if no window is wider than 1 along any
/// that they do, since a window could otherwise lie on two devices.
bool canCut(ScatterOp op, unsigned dimension);

/// Every piece applies the updates that land in it, in their order. Indices are
/// wrapped and checked against the whole destination.
mlir::Value buildPiece(Pieces &pieces, ScatterOp op, const Box &box,
                       int64_t device);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_SCATTERPIECE_H
