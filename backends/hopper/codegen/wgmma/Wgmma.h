// WGMMA, and the instructions that go with it.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMA_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMA_H

#include "backends/hopper/codegen/Ptx.h"
#include "backends/hopper/codegen/ir/Dialect.h"

namespace tercet::hopper {

/// Where a thread's sum number `i` is, counted from its first.
inline int64_t getRowOfSum(int64_t i) { return i / 2 % 2 * 8; }
inline int64_t getColumnOfSum(int64_t i) { return i / 4 * 8 + i % 2; }

Values getElements(Builder &b, mlir::Value vector);
mlir::Value makeVector(Builder &b, mlir::ValueRange elements);
mlir::Value makeZeros(Builder &b, mlir::Type type);

/// The descriptor of a matrix in boxes (layouts/Addresses.h), which starts
/// `offset` bytes after `address`. `boxBytes` lead from one box to the next, if
/// the matrix is not contiguous along k.
mlir::Value describeMatrix(Builder &b, Bits address, int64_t offset,
                           int64_t rowBytes, std::optional<int64_t> boxBytes);
/// Defines registers here and no earlier, for a WGMMA that follows a fence. A
/// descriptor is left as it is.
mlir::Value pin(Builder &b, mlir::Value operand);

void fence(Builder &b);
/// Each operand is a vector, as `WgmmaAttr` has it.
mlir::Value startWgmma(Builder &b, WgmmaAttr descriptor, mlir::Value left,
                       mlir::Value right, mlir::Value sums);
void commit(Builder &b);
void waitUntilOnly(Builder &b, int groups);
/// Waits for every WGMMA, and gives the sums that they leave.
mlir::Value drain(Builder &b, mlir::Value sums);

/// Changes the registers that each thread of a warpgroup has. `direction` is
/// `inc` or `dec`.
void setRegisters(Builder &b, const char *direction, int64_t count);
/// What each thread of three warpgroups can start with.
inline constexpr int64_t kEvenShare = 168;

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMA_H
