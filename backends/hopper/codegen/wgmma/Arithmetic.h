// In which types tensor cores multiply a contraction's factors without losing a
// bit of them, and what is left to do to the sums.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_ARITHMETIC_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_ARITHMETIC_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::hopper {

/// WGMMA's operands, as sides of the matmul. The lines of A are the rows of a
/// tile, and those of B its columns.
inline constexpr int kA = 0, kB = 1;

/// The inputs of a contraction that a value of its body is computed from.
llvm::SmallVector<mlir::OpOperand *> findInputs(mlir::Value value);

/// As `getBlockSize`, along all the loops of k taken as one.
int64_t getSpan(const gpu::Matmul &matmul, mlir::OpOperand *input);
int64_t getSpan(const gpu::Matmul &matmul, mlir::Value value);

struct Arithmetic {
  /// A factor is `operand * scale`. Both are values of the contraction's body.
  struct Side {
    /// As WGMMA takes it. An integer type is signed or unsigned.
    mlir::Type type;
    mlir::Value operand;
    /// Applies to sums, and may be null.
    mlir::Value scale;
    /// Of the scale.
    int64_t span = 0;
    /// The scale applies at each promotion, and not to the total.
    bool isPromoted = false;
    /// The scale could make a sum overflow or underflow, which the other side's
    /// would then have to undo.
    bool mayBeExtreme = false;
    /// The operand is the factor's element.
    bool isStored = false;
    /// It is, and can be copied to where WGMMA reads it.
    bool isDirect = false;
    /// Where the elements are 0, it may still be infinite or NaN.
    bool needsMask = false;
  };

  /// Nothing if tensor cores do not suit. Otherwise adds to the body, and puts
  /// the side that takes more decoding first. Without `mayUseRegisters`, it
  /// puts first one that WGMMA can read from shared memory.
  static std::optional<Arithmetic> choose(gpu::Matmul &matmul,
                                          const CompileOptions &options,
                                          bool mayUseRegisters);

  int64_t getBits() const { return sides[kA].type.getIntOrFloatBitWidth(); }
  /// How much of k one WGMMA takes, and one stage of the ring.
  int64_t getStepDepth() const { return 256 / getBits(); }
  int64_t getStageDepth() const { return kSteps * getStepDepth(); }
  static constexpr int64_t kSteps = 4;

  std::array<Side, 2> sides;
  /// After this much of k, the tensor cores' sums are scaled, added to the
  /// total, and started again. If it is 0, their sums are the total.
  int64_t promotion = 0;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_ARITHMETIC_H
