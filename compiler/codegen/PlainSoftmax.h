#ifndef TERCET_COMPILER_CODEGEN_PLAINSOFTMAX_H
#define TERCET_COMPILER_CODEGEN_PLAINSOFTMAX_H

#include "compiler/codegen/KeyTests.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet {

/// Attention's softmax, if it is the usual one: `exp(x - max(x))` over its sum.
/// A key whose exponential is 0 then has no effect, and can be left out.
struct PlainSoftmax {
  static std::optional<PlainSoftmax> match(const Attention &attention);

  /// Of the sum.
  mlir::Operation *addition;
  /// What the maximum starts from: the least f32, or -infinity.
  mlir::TypedAttr start;
  /// The op that makes the shares, and its arguments for an exponential and for
  /// the sum. It may round them, and replace NaN with 0.
  mlir::linalg::GenericOp shares;
  mlir::Value power;
  mlir::Value sum;
  /// It does neither, so blocks of keys can be normalised each on its own, and
  /// weighted afterwards. That is the online softmax.
  bool isUnrounded = true;
  bool clearsNaN = false;
};

/// On a maximum or a minimum: which of the two zeros it gives has no effect.
inline constexpr llvm::StringLiteral kAnyZeroAttr = "tercet.any_zero";

/// Marks each `exp(x - max(x))` of some rows, for its operand's sign, and
/// the maximum if nothing else reads it.
void markSoftmaxPowers(const Fusion &rows);

/// The epilogue of the scores, if that may mask a key, and only ever rises or
/// only ever falls with the product of query and key. Its values at the ends of
/// a range of products then bound all those between.
struct ScoreMask {
  static std::optional<ScoreMask> match(const Attention &attention);

  /// The exponential of -104 is 0 in f32. The rest allows for scores that round
  /// differently here, and so does the share of a score's own size.
  static constexpr float kLeastGap = 110, kRoundingShare = 0x1p-20F;
  /// Covers the rounding of the products' sum, and of their factors to bf16.
  static constexpr float kBoundSlack = 1.0625F;

  /// It is known to be the former.
  bool rises = true;
  std::optional<KeyTests> keyTests;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_PLAINSOFTMAX_H
