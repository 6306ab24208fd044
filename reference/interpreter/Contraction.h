#ifndef TERCET_REFERENCE_INTERPRETER_CONTRACTION_H
#define TERCET_REFERENCE_INTERPRETER_CONTRACTION_H

#include "reference/interpreter/Indexing.h"
#include "reference/interpreter/scalar/Reductions.h"

namespace tercet::reference {

struct Factor {
  const Array *array;
  const Indexing *indexing;
};

/// Adds the product of two floats at each point of the loops to the sum that
/// `output` gives for it. This is what running the body would do, for the op
/// that models spend their time in. All indexing must be linear. Returns false,
/// having done nothing, unless all elements are finite. `factorBits` is as in
/// `Interpreter`.
bool addProducts(const Sizes &loops, Factor left, Factor right,
                 const Indexing &output, std::span<Sum> sums, int factorBits);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_CONTRACTION_H
