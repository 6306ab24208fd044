#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// In the stable form that back ends recognise, or else its logarithm.
Tensor softmax(Builder &builder, const Tensor &x, unsigned axis,
               bool isLog = false);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H
