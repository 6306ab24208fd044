#ifndef TERCET_BACKENDS_CPU_CODEGEN_PLAINSOFTMAX_H
#define TERCET_BACKENDS_CPU_CODEGEN_PLAINSOFTMAX_H

#include "backends/cpu/codegen/KeyTests.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet::cpu {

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
};

/// Marks each `exp(x - max(x))` of some rows, for its operand's sign, and
/// the maximum if nothing else reads it.
void markSoftmaxPowers(const Fusion &rows);

/// The epilogue of the scores, if that may mask a key, and only ever rises or
/// only ever falls with the product of query and key. Its values at the ends of
/// a range of products then bound all those between.
struct ScoreMask {
  static std::optional<ScoreMask> match(const Attention &attention);

  /// It is known to be the former.
  bool rises = true;
  std::optional<KeyTests> keyTests;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_PLAINSOFTMAX_H
