#ifndef TERCET_COMPILER_GRAPH_DECODING_H
#define TERCET_COMPILER_GRAPH_DECODING_H

#include "compiler/ir/Folding.h"
#include "compiler/ir/Generics.h"

namespace tercet {

/// Whether each element is the same function of one byte. An attribute may
/// place the op on a device.
inline bool decodesBytes(mlir::linalg::GenericOp op) {
  return op && op.getNumDpsInputs() == 1 && op.getNumResults() == 1 &&
         op->getDiscardableAttrs().empty() && !op.hasIndexSemantics() &&
         op.getRegionInputArgs()[0].getType().isInteger(8) &&
         llvm::all_of(op.getIndexingMapsArray(),
                      std::mem_fn(&mlir::AffineMap::isIdentity)) &&
         llvm::none_of(
             op.getBody()->without_terminator(),
             [](mlir::Operation &step) { return mayFoldWrongly(&step); });
}

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_DECODING_H
