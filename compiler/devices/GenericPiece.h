// A part of a regular generic's loops, as an op of its own.

#ifndef TERCET_COMPILER_DEVICES_GENERICPIECE_H
#define TERCET_COMPILER_DEVICES_GENERICPIECE_H

#include "compiler/devices/Pieces.h"

namespace tercet {

/// A piece may start at any multiple of this and keep the op's indexing maps,
/// as one that starts with a block of scales does. Nothing if some index falls
/// as the loop rises.
std::optional<int64_t> findPeriod(mlir::linalg::GenericOp op, unsigned loop);

/// The read whose element the body yields as it is, or null.
mlir::tensor::ExtractOp findGather(mlir::linalg::GenericOp op);

/// The loop that `index` is the counter of.
std::optional<unsigned> findLoop(mlir::Value index);

/// `box` has a range for each loop. For a gather it may go on with one for each
/// dimension of what that reads; elements from outside those come out as zero
/// bits. A piece that does not start its reductions starts from their neutral
/// elements.
mlir::linalg::GenericOp buildPiece(Pieces &pieces, mlir::linalg::GenericOp op,
                                   const Box &box, int64_t device);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_GENERICPIECE_H
