#ifndef TERCET_COMPILER_CODEGEN_ALIGNMENT_H
#define TERCET_COMPILER_CODEGEN_ALIGNMENT_H

#include "mlir/IR/Operation.h"

namespace tercet {

/// What the runtime gives every buffer that it allocates, and every weight.
inline constexpr int64_t kBufferAlignment = 64;

/// On a memref argument: its address is a multiple of this many bytes. On a
/// vector load or store: so is the address of its first lane.
inline constexpr llvm::StringLiteral kAlignmentAttr = "tercet.alignment";

/// On an integer argument, or an op that loads an integer: it is a multiple of
/// this.
inline constexpr llvm::StringLiteral kMultipleAttr = "tercet.multiple_of";

/// On a kernel: what every launch guarantees, for each buffer and each word of
/// KernelInterface.h. A buffer that may be a caller's has 1, which leaves it
/// the alignment of its element.
inline constexpr llvm::StringLiteral kBufferAlignmentsAttr =
    "tercet.buffer_alignments";
inline constexpr llvm::StringLiteral kWordMultiplesAttr =
    "tercet.word_multiples";

/// Passes a kernel's guarantees on to the function that implements it: to its
/// arguments `buffers`, and to `words`, which are arguments or loads.
void markGuarantees(mlir::Operation *kernel, mlir::ValueRange buffers,
                    mlir::ValueRange words);

/// The memref and the indices of a contiguous vector load or store.
struct VectorAccess {
  /// Nothing for any other op.
  static std::optional<VectorAccess> match(mlir::Operation *op);

  mlir::Value memref;
  mlir::ValueRange indices;
};

/// Proves which powers of two divide the integers and addresses of a function.
/// Only those survive arithmetic that wraps. The function has structured
/// control flow, and may be a kernel on memrefs or the host program.
class AlignmentAnalysis {
public:
  explicit AlignmentAnalysis(mlir::Operation *function);

  /// Of an integer, or of the address in bytes of the first element of a memref
  /// or a buffer. Both stop at `kBufferAlignment`.
  int64_t getMultiple(mlir::Value value) const;
  /// Of the address of one element.
  int64_t getAlignment(mlir::Value memref, mlir::ValueRange indices) const;

private:
  // Each of these counts low bits that are 0.
  int get(mlir::OpFoldResult value) const;
  int getStride(mlir::Value memref, unsigned dimension) const;
  int getElement(mlir::Value memref,
                 llvm::ArrayRef<mlir::OpFoldResult> indices) const;
  int inferInteger(mlir::Operation *op) const;
  int inferAddress(mlir::Operation *op) const;

  void visit(mlir::Operation *op);
  void limit(mlir::Value value, int bits);
  void limit(mlir::ValueRange values, mlir::ValueRange sources);

  llvm::DenseMap<mlir::Value, int> zeroBits;
  bool hasChanged = false;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_ALIGNMENT_H
