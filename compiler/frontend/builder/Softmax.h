#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// In the stable form that back ends recognise, or else its logarithm.
Tensor softmax(Builder &builder, const Tensor &x, unsigned axis,
               bool isLog = false);

/// Along the last dimension of f32 scores. Each row has one more score, its
/// sink, whose share is left out.
Tensor softmaxWithSinks(Builder &builder, const Tensor &x, const Access &sinks);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SOFTMAX_H
