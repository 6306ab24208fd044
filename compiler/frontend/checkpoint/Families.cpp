// What each family's configuration says about the decoder. The defaults are
// those of the family's class in `transformers`.

#include "compiler/frontend/checkpoint/Decoder.h"

#include <cmath>

using llvm::StringRef;

namespace tercet::frontend {
namespace {

constexpr int64_t kMostLayers = 1024, kMostExperts = 1024, kWidestHead = 4096;

enum Feature : uint16_t {
  kOptionalAttentionBias = 1 << 0,
  kOptionalMlpBias = 1 << 1,
  kQkvBias = 1 << 2,
  kHeadNorms = 1 << 3,
  kFusedProjections = 1 << 4,
  /// In every layer, or in those from `max_window_layers` on.
  kWindow = 1 << 5,
  kLateWindows = 1 << 6,
  kMultipliers = 1 << 7,
  /// Four norms in a layer, scaled embeddings, and local layers with a rope of
  /// their own.
  kGemmaLayers = 1 << 8,
  /// GGUF's converter reorders the rows of queries and keys.
  kReorderedInGguf = 1 << 9,
  /// In every layer, or in those that Qwen's settings choose.
  kExperts = 1 << 10,
  kSomeExperts = 1 << 11,
  /// In every layer, if `use_sliding_window` says so.
  kOptionalWindow = 1 << 12,
  /// Sinks, a window in every other layer, and experts with biases and limits.
  kGptOssLayers = 1 << 13,
};

struct Family {
  StringRef name;
  unsigned features;
  StringRef defaults = "{}";
};

constexpr Family kFamilies[] = {
    {"llama", kOptionalAttentionBias | kOptionalMlpBias | kReorderedInGguf},
    {"mistral", kWindow,
     R"({"num_key_value_heads": 8, "sliding_window": 4096,
         "max_position_embeddings": 131072})"},
    {"qwen2", kQkvBias | kLateWindows,
     R"({"num_key_value_heads": 32, "sliding_window": 4096,
         "max_position_embeddings": 32768})"},
    {"qwen3", kOptionalAttentionBias | kHeadNorms | kLateWindows,
     R"({"num_key_value_heads": 32, "sliding_window": 4096, "head_dim": 128,
         "max_position_embeddings": 32768})"},
    {"gemma3_text", kOptionalAttentionBias | kHeadNorms | kGemmaLayers,
     R"({"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
         "num_hidden_layers": 26, "num_attention_heads": 8, "head_dim": 256,
         "num_key_value_heads": 4, "max_position_embeddings": 131072,
         "hidden_activation": "gelu_pytorch_tanh", "sliding_window": 4096,
         "tie_word_embeddings": true, "rope_theta": 1e6})"},
    {"phi3", kFusedProjections | kWindow,
     R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 4096,
         "original_max_position_embeddings": 4096})"},
    {"granite", kOptionalAttentionBias | kOptionalMlpBias | kMultipliers |
                    kReorderedInGguf},
    {"mixtral", kWindow | kExperts | kReorderedInGguf,
     R"({"num_key_value_heads": 8, "max_position_embeddings": 131072,
         "rms_norm_eps": 1e-5, "rope_theta": 1e6, "num_local_experts": 8,
         "num_experts_per_tok": 2})"},
    {"qwen3_moe",
     kOptionalAttentionBias | kHeadNorms | kOptionalWindow | kSomeExperts,
     R"({"num_key_value_heads": 4, "sliding_window": 4096, "num_experts": 128,
         "max_position_embeddings": 32768, "num_experts_per_tok": 8,
         "moe_intermediate_size": 768, "intermediate_size": 6144})"},
    {"granitemoe",
     kOptionalAttentionBias | kMultipliers | kExperts | kReorderedInGguf,
     R"({"num_local_experts": 8, "num_experts_per_tok": 2})"},
    {"gpt_oss", kOptionalAttentionBias | kExperts | kGptOssLayers,
     R"({"num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128,
         "max_position_embeddings": 131072, "rms_norm_eps": 1e-5,
         "rope_theta": 150000, "attention_bias": true,
         "num_local_experts": 128, "num_experts_per_tok": 4})"}};

constexpr StringRef kGptOssRope = R"({"rope_scaling": {
    "rope_type": "yarn", "factor": 32, "truncate": false,
    "original_max_position_embeddings": 4096}})";

/// `transformers` ignores a key that the family's class does not have, and
/// configurations are full of notes for other tools. But such a key may also be
/// from a later version, so one that speaks of arithmetic is refused.
bool mayChangeResults(StringRef key) {
  return llvm::any_of(
             std::initializer_list<StringRef>{
                 "alibi", "attention", "attn", "bias", "clip", "expert",
                 "logit", "multiplier", "norm", "per_layer", "rope", "rotary",
                 "scal", "sink", "softcap", "window"},
             [&](StringRef word) { return key.contains(word); }) &&
         !key.starts_with("_") && !key.ends_with("dropout") &&
         !key.ends_with("implementation");
}

void readSizes(Settings &config, Decoder &decoder) {
  decoder.vocabulary = config.getSize("vocab_size");
  decoder.width = config.getSize("hidden_size");
  decoder.hiddenWidth = config.getSize("intermediate_size");
  decoder.heads = config.getSize("num_attention_heads");
  decoder.groups = config.getSize("num_key_value_heads", decoder.heads);
  if (decoder.heads % decoder.groups != 0)
    config.refuse("num_key_value_heads",
                  "expected a divisor of num_attention_heads");
  int64_t headWidth = config.getSize("head_dim", decoder.width / decoder.heads);
  decoder.headWidth = std::clamp<int64_t>(headWidth, 2, kWidestHead);
  if (decoder.headWidth != headWidth)
    config.refuse("head_dim", "expected heads of 2 to " +
                                  llvm::Twine(kWidestHead) + " elements");
  decoder.context = config.getSize("max_position_embeddings", 2048);
  int64_t layers = config.getInteger("num_hidden_layers", 0);
  if (layers > kMostLayers)
    config.refuse("num_hidden_layers",
                  "the limit is " + llvm::Twine(kMostLayers));
  decoder.layers.resize(std::min(layers, kMostLayers));
}

void readScales(Settings &config, unsigned features, Decoder &decoder) {
  decoder.epsilon = config.getNumber("rms_norm_eps", 1e-6);
  decoder.scoreScale = 1 / std::sqrt(decoder.headWidth);
  if (features & kMultipliers) {
    decoder.embeddingScale = config.getPositive("embedding_multiplier", 1);
    decoder.scoreScale = config.getPositive("attention_multiplier", 1);
    decoder.residualScale = config.getPositive("residual_multiplier", 1);
    decoder.logitScale = 1 / config.getPositive("logits_scaling", 1);
  }
  if (features & kGemmaLayers) {
    decoder.embeddingScale = std::sqrt(decoder.width);
    decoder.scoreScale =
        1 / std::sqrt(config.getPositive("query_pre_attn_scalar", 256));
    decoder.logitCap = config.getPositive("final_logit_softcapping", 0);
  }
}

/// Which layers are local, and so have the window.
std::vector<bool> findLocalLayers(Settings &config, unsigned features,
                                  size_t count) {
  std::vector<bool> areLocal(count);
  bool isOn = config.getFlag("use_sliding_window");
  size_t firstLocal = config.getInteger("max_window_layers", 0, 28);
  size_t period = config.getSize("sliding_window_pattern", 6);
  for (size_t i = 0; i < count; ++i)
    areLocal[i] = features & kGemmaLayers      ? (i + 1) % period != 0
                  : features & kGptOssLayers   ? i % 2 == 0
                  : features & kLateWindows    ? isOn && i >= firstLocal
                  : features & kOptionalWindow ? isOn
                                               : (features & kWindow) != 0;
  if (config.has("layer_types")) {
    Settings types = config.getList("layer_types", count);
    for (size_t i = 0; i < count; ++i)
      areLocal[i] = types.getChoice(std::to_string(i),
                                    {"full_attention", "sliding_attention"}) ==
                    "sliding_attention";
  }
  return areLocal;
}

void readLayers(Settings &config, unsigned features, Decoder &decoder) {
  if (features & kGptOssLayers && !config.has("rope_parameters"))
    config.addDefaults(kGptOssRope);
  // `rope_scaling` is the older name.
  bool isOld = config.has("rope_scaling");
  Settings current = config.getGroup("rope_parameters");
  bool hasTwoRopes = features & kGemmaLayers;
  Rope global = describeRope(config,
                             isOld         ? config.getGroup("rope_scaling")
                             : hasTwoRopes ? current.getGroup("full_attention")
                                           : current,
                             config.getPositive("rope_theta", 10000), decoder);
  Rope local =
      !hasTwoRopes
          ? global
          : describeRope(config, current.getGroup("sliding_attention"),
                         config.getPositive("rope_local_base_freq", 10000),
                         decoder);
  if (isOld || hasTwoRopes)
    current.refuseUnread();

  int64_t window = features & (kWindow | kLateWindows | kOptionalWindow |
                               kGemmaLayers | kGptOssLayers)
                       ? config.getInteger("sliding_window", 0, 0)
                       : 0;
  std::vector<bool> areLocal =
      findLocalLayers(config, features, decoder.layers.size());
  for (auto [i, layer] : llvm::enumerate(decoder.layers))
    layer =
        areLocal[i] ? Decoder::Layer{window, local} : Decoder::Layer{0, global};
}

void readExperts(Settings &config, unsigned features, Decoder &decoder) {
  Decoder::Experts &experts = decoder.experts;
  StringRef countKey =
      config.has("num_local_experts") ? "num_local_experts" : "num_experts";
  experts.count = config.getSize(countKey);
  if (experts.count > kMostExperts)
    config.refuse(countKey, "the limit is " + llvm::Twine(kMostExperts));
  experts.chosen = config.getSize("num_experts_per_tok");
  if (experts.chosen > experts.count)
    config.refuse("num_experts_per_tok",
                  "there are only " + llvm::Twine(experts.count) + " experts");
  experts.hiddenWidth = decoder.hiddenWidth;
  config.ignore({"num_experts", "experts_per_token", "output_router_logits"});

  std::vector<int64_t> plainLayers;
  int64_t period = 1;
  if (features & kSomeExperts) {
    experts.hiddenWidth = config.getSize("moe_intermediate_size");
    experts.normalizes = config.getFlag("norm_topk_prob");
    plainLayers = config.getIntegers("mlp_only_layers");
    period = config.getSize("decoder_sparse_step", 1);
  }
  for (auto [i, layer] : llvm::enumerate(decoder.layers))
    layer.hasExperts =
        (i + 1) % period == 0 &&
        !llvm::is_contained(plainLayers, static_cast<int64_t>(i));
  if (features & kGptOssLayers) {
    experts.haveBiases = experts.areInterleaved = true;
    decoder.swiglu = {.alpha = config.getPositive("swiglu_alpha", 1.702),
                      .beta = 1,
                      .limit = config.getPositive("swiglu_limit", 7)};
  }
}

} // namespace

Decoder describeDecoder(Settings &config, bool isGguf) {
  // The text model of one that also takes images.
  if (config.getText("model_type") == "gemma3") {
    Settings text = config.getGroup("text_config");
    text.addDefaults(R"({"model_type": "gemma3_text"})");
    return describeDecoder(text, isGguf);
  }
  StringRef name = config.getChoice(
      "model_type", llvm::map_to_vector(kFamilies, std::mem_fn(&Family::name)));
  const Family &family = *std::ranges::find(kFamilies, name, &Family::name);
  unsigned features = family.features;
  config.addDefaults(family.defaults);

  Decoder decoder;
  readSizes(config, decoder);
  readScales(config, features, decoder);
  readLayers(config, features, decoder);
  if (features & (kExperts | kSomeExperts))
    readExperts(config, features, decoder);
  decoder.hasSinks = features & kGptOssLayers;
  decoder.normalizesHeads = features & kHeadNorms;
  decoder.normalizesOutputs = features & kGemmaLayers;
  decoder.gainOffset = features & kGemmaLayers && !isGguf ? 1 : 0;
  decoder.fusesProjections = features & kFusedProjections;
  decoder.interleavesPairs = features & kReorderedInGguf && isGguf;
  decoder.hasOutputBias =
      features & kOptionalAttentionBias && config.getFlag("attention_bias");
  decoder.hasQkvBias = decoder.hasOutputBias || features & kQkvBias;
  decoder.hasMlpBias =
      features & kOptionalMlpBias && config.getFlag("mlp_bias");
  decoder.tiesEmbeddings = config.getFlag("tie_word_embeddings");
  decoder.hasGelu =
      config
          .getChoice(features & kGemmaLayers ? "hidden_activation"
                                             : "hidden_act",
                     {"silu", "swish", "gelu_pytorch_tanh", "gelu_new"})
          .starts_with("gelu");
  config.refuseUnread(mayChangeResults);
  return decoder;
}

} // namespace tercet::frontend
