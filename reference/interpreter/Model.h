// The reference interpreter: evaluates the module that import gives, op by op.

#ifndef TERCET_REFERENCE_INTERPRETER_MODEL_H
#define TERCET_REFERENCE_INTERPRETER_MODEL_H

#include "compiler/Options.h"
#include "reference/interpreter/Evaluation.h"
#include "reference/interpreter/Latitude.h"

#include <optional>

namespace mlir {
class Block;
} // namespace mlir

namespace tercet::reference {

class Interpreter;

/// A model, imported.
class Model {
public:
  /// Of the options, the donations matter to the signature, and those that
  /// lower precision widen the bounds. `exposesValues` is as in
  /// `ImportOptions`.
  static absl::StatusOr<Model> load(const std::string &path,
                                    const CompileOptions &options,
                                    bool exposesValues = false);

  const Signature &getSignature() const { return signature; }

  /// That of the entry function.
  mlir::Block &getBody() const;
  /// The elements of its constants.
  int64_t countWeights() const;
  /// Tells an interpreter what precision a device may give up.
  void configure(Interpreter &in) const;

  /// The inputs are in host memory, and are never modified.
  Evaluation evaluate(std::span<Tensor *const> inputs,
                      Latitude::Policy policy) const;

  /// If an input's integers are used as indices, about how many are valid when
  /// the inputs have these shapes. It is for making up inputs, and may be
  /// wrong.
  std::optional<int64_t> guessIndexLimit(size_t position,
                                         std::span<const Sizes> shapes) const;

private:
  struct Imported;

  std::shared_ptr<Imported> imported;
  Signature signature;
  int factorBits = 0;
  bool allowsFp8Sums = false, allowsFlashRounding = false;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_MODEL_H
