#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_TOURNAMENT_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_TOURNAMENT_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// A round takes time in the square of the winners. For more, sorting is
/// faster.
inline constexpr int64_t kMostWinners = 1024;
/// A place in the row, or in one twice as long, has to fit 32 bits.
inline constexpr int64_t kMostEntrants = int64_t{1} << 29;

/// The i64 indices of the `k` least elements along the last dimension of `x`,
/// or of the greatest if it `descends`, in the order that Sort.h gives.
Tensor holdTournament(Builder &builder, const Tensor &x, const Expr &k,
                      bool descends);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_TOURNAMENT_H
