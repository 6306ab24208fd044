// The one decoder that every family is a case of. Only Families.cpp knows which
// family has which features.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H

#include "compiler/frontend/checkpoint/Settings.h"

namespace tercet::frontend {

/// A rotary embedding. Pair `i` of a head turns by `position * frequencies[i]`,
/// and grows by `gain`. Elements after the last pair stay as they are.
struct Rope {
  std::vector<float> frequencies;
  double gain = 1;
  /// The most tokens for which that holds.
  int64_t reach = INT64_MAX;
};

struct Decoder {
  struct Layer {
    /// A token sees this many keys with its own, or all if it is 0.
    int64_t window = 0;
    Rope rope;
  };

  int64_t vocabulary = 0, width = 0, hiddenWidth = 0;
  /// A group of heads shares its keys and values.
  int64_t heads = 0, groups = 0, headWidth = 0;
  /// The most tokens in a sequence.
  int64_t context = 0;
  std::vector<Layer> layers;

  double epsilon = 0;
  /// Is added to the gains of each norm.
  double gainOffset = 0;
  /// Of queries and keys, and of what attention and the MLP give.
  bool normalizesHeads = false, normalizesOutputs = false;
  /// One weight gives the queries, keys and values, and one both halves of the
  /// MLP.
  bool fusesProjections = false;
  bool hasQkvBias = false, hasOutputBias = false, hasMlpBias = false;
  bool tiesEmbeddings = false;
  /// The rope's pairs are neighbours, and not half of its width apart.
  bool interleavesPairs = false;
  /// In the MLP, where there is otherwise a SiLU.
  bool hasGelu = false;
  double embeddingScale = 1, scoreScale = 1, residualScale = 1, logitScale = 1;
  /// Unless it is 0, a logit becomes `cap * tanh(logit / cap)`.
  double logitCap = 0;
};

/// From a config.json. GGUF's converter changes some weights, and so their
/// features.
Decoder describeDecoder(Settings &config, bool isGguf);

/// From the `rope_parameters` of a config.json, which has `theta` unless they
/// do.
Rope describeRope(Settings &config, Settings parameters, double theta,
                  const Decoder &decoder);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H
