// The one decoder that every family is a case of. Only Families.cpp knows which
// family has which features.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H

#include "compiler/frontend/builder/Experts.h"
#include "compiler/frontend/checkpoint/Settings.h"

namespace tercet::frontend {

/// A rotary embedding. Pair `i` of a head turns by `position * frequencies[i]`,
/// and grows by `gain`. Elements after the last pair stay as they are.
struct Rope {
  std::vector<float> frequencies;
  double gain = 1;
  /// If there are any, these hold instead for all tokens of a sequence that
  /// has grown past `Decoder::shortContext`.
  std::vector<float> longFrequencies;
};

struct Decoder {
  struct Layer {
    /// A token sees this many keys with its own, or all if it is 0.
    int64_t window = 0;
    Rope rope;
    bool hasExperts = false;
  };
  struct Experts {
    /// In a layer, and of those for a token.
    int64_t count = 0, chosen = 0;
    int64_t hiddenWidth = 0;
    /// Whether a token's shares of its experts make 1.
    bool normalizes = true;
    /// The router has them too.
    bool haveBiases = false;
    /// One weight has the gate and the other half in turns, and a folder has
    /// each matrix as [depth, row].
    bool areInterleaved = false;
  };

  int64_t vocabulary = 0, width = 0, hiddenWidth = 0;
  /// A group of heads shares its keys and values.
  int64_t heads = 0, groups = 0, headWidth = 0;
  /// The most tokens in a sequence.
  int64_t context = 0;
  /// It is 0 unless a rope has long frequencies.
  int64_t shortContext = 0;
  std::vector<Layer> layers;
  Experts experts;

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
  /// Each head has a score that takes a share, but has no value.
  bool hasSinks = false;
  /// The MLP's gate has a GELU, or else this.
  bool hasGelu = false;
  Swiglu swiglu;
  double embeddingScale = 1, scoreScale = 1, residualScale = 1, logitScale = 1;
  /// Unless it is 0, a logit becomes `cap * tanh(logit / cap)`.
  double logitCap = 0;
};

/// From a config.json. GGUF's converter changes some weights, and so their
/// features.
Decoder describeDecoder(Settings &config, bool isGguf);

/// From the `rope_parameters` of a config.json, which has `theta` unless they
/// do. Sets the decoder's short context, if it has one.
Rope describeRope(Settings &config, Settings parameters, double theta,
                  Decoder &decoder);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_DECODER_H
