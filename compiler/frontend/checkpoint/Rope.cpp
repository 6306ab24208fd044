// The frequencies of a rotary embedding, and the ways to stretch them for a
// longer context than a model was trained on.

#include "compiler/frontend/checkpoint/Decoder.h"

#include <cmath>
#include <numbers>

using llvm::StringRef;

namespace tercet::frontend {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

using Frequencies = std::vector<double>;

/// Slows a frequency by `factor`, to the degree of `share`, which is clamped.
void slow(double &frequency, double factor, double share) {
  frequency =
      std::lerp(frequency, frequency / factor, std::clamp(share, 0.0, 1.0));
}

void divideEach(Frequencies &frequencies, Settings &parameters, StringRef key) {
  Settings divisors = parameters.getList(key, frequencies.size());
  for (auto [i, frequency] : llvm::enumerate(frequencies))
    frequency /= divisors.getPositive(std::to_string(i));
}

/// Slows the pairs that make few turns in the original context.
void stretchAsLlama3(Frequencies &frequencies, Settings &parameters,
                     double original) {
  double factor = parameters.getPositive("factor"),
         few = parameters.getPositive("low_freq_factor"),
         many = parameters.getPositive("high_freq_factor");
  for (double &frequency : frequencies) {
    double turns = original * frequency / kTurn;
    slow(frequency, factor,
         turns <= few    ? 1
         : turns >= many ? 0
                         : (many - turns) / (many - few));
  }
}

/// Likewise, by a ramp over the pairs' numbers. Gives the gain.
double stretchAsYarn(Frequencies &frequencies, Settings &parameters,
                     double original, double factor, double theta) {
  auto pairs = static_cast<double>(frequencies.size());
  auto findPair = [&](StringRef key, double usualTurns) {
    double turns = parameters.getPositive(key, usualTurns);
    return pairs * std::log(original / (turns * kTurn)) / std::log(theta);
  };
  double first = findPair("beta_fast", 32), last = findPair("beta_slow", 1);
  if (parameters.getFlag("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, pairs * 2 - 1);
  constexpr double kLeastRamp = 0.001;
  for (auto [i, frequency] : llvm::enumerate(frequencies))
    slow(frequency, factor,
         (static_cast<double>(i) - first) /
             (first == last ? kLeastRamp : last - first));

  auto getGain = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
  };
  double above = parameters.getNumber("mscale", 0),
         below = parameters.getNumber("mscale_all_dim", 0);
  return above != 0 && below != 0 ? getGain(above) / getGain(below)
                                  : getGain(1);
}

int64_t countPairs(Settings &config, Settings &parameters, int64_t headWidth) {
  constexpr StringRef kShare = "partial_rotary_factor";
  double share = parameters.getPositive(kShare, config.getPositive(kShare, 1));
  int64_t turned = config.getSize(
      "rotary_dim", static_cast<int64_t>(static_cast<double>(headWidth) *
                                         std::min(share, 2.0)));
  if (turned >= 2 && turned <= headWidth && turned % 2 == 0)
    return turned / 2;
  config.refuse("head_dim", "the rope cannot turn " + llvm::Twine(turned) +
                                " elements of a head in pairs");
  return 1;
}

} // namespace

Rope describeRope(Settings &config, Settings parameters, double theta,
                  Decoder &decoder) {
  theta = parameters.getPositive("rope_theta", theta);
  Frequencies frequencies(countPairs(config, parameters, decoder.headWidth));
  for (auto [i, frequency] : llvm::enumerate(frequencies))
    frequency = std::pow(theta, -static_cast<double>(i) /
                                    static_cast<double>(frequencies.size()));

  constexpr StringRef kOriginal = "original_max_position_embeddings";
  int64_t originalTokens =
      config.getSize(kOriginal, parameters.getSize(kOriginal, decoder.context));
  auto original = static_cast<double>(originalTokens);
  double factor = parameters.getPositive(
      "factor", static_cast<double>(decoder.context) / original);
  // "dynamic" changes nothing within `max_position_embeddings`.
  StringRef type = parameters.getChoice(
      parameters.has("rope_type") ? "rope_type" : "type",
      {"default", "dynamic", "linear", "llama3", "longrope", "su", "yarn"});

  Rope rope;
  if (parameters.has("short_factor") || type == "longrope" || type == "su") {
    if (originalTokens < decoder.context) {
      Frequencies slower = frequencies;
      divideEach(slower, parameters, "long_factor");
      rope.longFrequencies.assign(slower.begin(), slower.end());
      decoder.shortContext = originalTokens;
    }
    divideEach(frequencies, parameters, "short_factor");
    rope.gain =
        std::sqrt(1 + std::log(std::max(factor, 1.0)) / std::log(original));
  } else if (type == "yarn") {
    rope.gain = stretchAsYarn(frequencies, parameters, original, factor, theta);
  } else if (type == "llama3") {
    stretchAsLlama3(frequencies, parameters, original);
  } else if (type == "linear") {
    for (double &frequency : frequencies)
      frequency /= factor;
  }
  // GGUF has llama3's stretch in this form.
  if (parameters.has("divisors"))
    divideEach(frequencies, parameters, "divisors");
  rope.gain = parameters.getPositive("attention_factor", rope.gain);
  parameters.ignore({"type", "long_factor", "finetuned"});
  parameters.refuseUnread();
  rope.frequencies.assign(frequencies.begin(), frequencies.end());
  return rope;
}

} // namespace tercet::frontend
