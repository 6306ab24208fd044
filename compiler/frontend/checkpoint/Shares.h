// Divides a decoder's weights among devices, as tensor parallelism does. The
// first matmul of each half of a layer is cut by its rows and the second along
// its depth, so a device needs nothing from the others until their results are
// added. No cut goes through a group of heads or a block of a quantised weight.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_SHARES_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_SHARES_H

#include "compiler/frontend/checkpoint/Weights.h"

namespace tercet::frontend {

/// One device's part of half a layer. A device that gets nothing has no share.
struct Share {
  int64_t device;
  /// Of the groups of heads, or of the MLP's width.
  int64_t count;
  LayerWeights weights;
};
using Shares = llvm::SmallVector<Share, 0>;

Shares shareAttention(Builder &builder, const Decoder &decoder,
                      const LayerWeights &weights, int64_t devices);
/// With experts, each device has a part of every one, so that its load does not
/// depend on which are chosen.
Shares shareMlp(Builder &builder, const LayerWeights &weights, int64_t width,
                int64_t devices);
/// By device, from 0. There may be fewer.
llvm::SmallVector<Weight, 0> shareRows(Builder &builder, const Weight &weight,
                                       int64_t devices);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_SHARES_H
