// That each kernel is right does not show that the kernels compute the model:
// the graph passes lie between the two. So the reference also evaluates the
// model itself, lazily. Where a sample of one of its values agrees with some
// kernel's result, it goes on from that result, which is then an anchor. Bounds
// thus stay as tight as a layer's, and a sample needs little of earlier layers.
//
// After a faulty pass no result agrees. The reference then goes on from its own
// values, and the outputs are wrong or undecided.

#ifndef TERCET_REFERENCE_LAYERS_ANCHORS_H
#define TERCET_REFERENCE_LAYERS_ANCHORS_H

#include "reference/interpreter/Model.h"
#include "reference/layers/Sample.h"

namespace tercet::check {

struct ModelComparison {
  /// By output, or one if the reference did not reach the outputs.
  std::vector<Comparison> outputs;
  /// How many values of the model were replaced by anchors.
  int64_t anchored = 0;
};

/// Holds `outputs` to the model. `anchors` are the results of the kernels that
/// computed them from `inputs`.
ModelComparison compareWithModel(const reference::Model &model,
                                 std::span<Tensor *const> inputs,
                                 std::span<const reference::Array> anchors,
                                 std::span<const reference::Array> outputs);

} // namespace tercet::check

#endif // TERCET_REFERENCE_LAYERS_ANCHORS_H
