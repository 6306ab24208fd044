// Accesses to 4-bit elements, which lie two to a byte with the low nibble
// first. An address counts elements; a value is an `i8` in each lane.

#ifndef TERCET_COMPILER_CODEGEN_NIBBLES_H
#define TERCET_COMPILER_CODEGEN_NIBBLES_H

#include "compiler/codegen/Lanes.h"

namespace tercet {

/// The high nibble of the result is unspecified.
Lanes loadNibbles(const LaneBuilder &lanes, mlir::Value memref, Lanes address);

/// Another thread may be storing to the other half of any byte.
void storeNibbles(const LaneBuilder &lanes, mlir::Value memref, Lanes address,
                  mlir::Value nibbles);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NIBBLES_H
