// Compares the reference with another engine, node by node. The reference takes
// each node's operands from that engine, so differences do not add up. Unlike a
// comparison with a device, this also covers import.

#ifndef TERCET_REFERENCE_LAYERS_PEER_H
#define TERCET_REFERENCE_LAYERS_PEER_H

#include "reference/interpreter/Model.h"
#include "reference/layers/Sample.h"

namespace tercet::check {

/// Told of an output of the model, by position, and of the node that gives it.
using ValueReport = std::function<void(size_t position, const std::string &node,
                                       const Comparison &)>;

/// `model` exposes its values as outputs, and `values` has those that the
/// engine gave for `inputs`. The finding is a doubt or a mismatch if the
/// reference did not reach the end.
Finding compareWithPeer(const reference::Model &model,
                        std::span<Tensor *const> inputs,
                        std::span<const std::optional<reference::Array>> values,
                        const ValueReport &report);

} // namespace tercet::check

#endif // TERCET_REFERENCE_LAYERS_PEER_H
