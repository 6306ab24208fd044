#ifndef TERCET_REFERENCE_INTERPRETER_EVALUATION_H
#define TERCET_REFERENCE_INTERPRETER_EVALUATION_H

#include "reference/interpreter/Array.h"
#include "runtime/Signature.h"

namespace tercet::reference {

struct Evaluation {
  /// The error that ended the call, if one did.
  absl::Status status;
  /// These may borrow from the inputs and from the model.
  std::vector<Array> outputs;
  /// Whether a device may fail where the reference did not: on an index that is
  /// out of range but not needed, or that depends on an inexact float.
  bool mayFail = false;
  /// Whether a branch, a size or a scatter's index depended on an inexact
  /// float. A device may then do anything.
  bool mayDiverge = false;

  /// The outputs' values, in tensors that borrow them from this.
  std::vector<Tensor> lendOutputs(const Signature &signature) {
    std::vector<Tensor> tensors;
    tensors.reserve(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      tensors.push_back(outputs[i].lend(*signature.getOutputs()[i].type));
    return tensors;
  }
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_EVALUATION_H
