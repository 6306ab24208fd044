#include "compiler/frontend/checkpoint/GgufSettings.h"

#include <nlohmann/json.hpp>

using llvm::StringRef;
using nlohmann::json;

namespace tercet::frontend {
namespace {

/// GGUF's keys, after the architecture's name, and their places in a
/// config.json.
constexpr std::pair<StringRef, StringRef> kKeys[] = {
    {"attention.head_count", "/num_attention_heads"},
    {"attention.head_count_kv", "/num_key_value_heads"},
    {"attention.key_length", "/head_dim"},
    {"attention.layer_norm_rms_epsilon", "/rms_norm_eps"},
    {"attention.scale", "/attention_multiplier"},
    {"attention.sliding_window", "/sliding_window"},
    {"attention.sliding_window_pattern", "/sliding_window_pattern"},
    {"block_count", "/num_hidden_layers"},
    {"context_length", "/max_position_embeddings"},
    {"embedding_length", "/hidden_size"},
    {"embedding_scale", "/embedding_multiplier"},
    {"expert_count", "/num_local_experts"},
    {"expert_feed_forward_length", "/moe_intermediate_size"},
    {"expert_used_count", "/num_experts_per_tok"},
    {"feed_forward_length", "/intermediate_size"},
    {"final_logit_softcapping", "/final_logit_softcapping"},
    {"logit_scale", "/logits_scaling"},
    {"residual_scale", "/residual_multiplier"},
    {"rope.dimension_count", "/rotary_dim"},
    {"rope.freq_base", "/rope_theta"},
    {"rope.freq_base_swa", "/rope_local_base_freq"},
    {"rope.scaling.attn_factor", "/rope_scaling/attention_factor"},
    {"rope.scaling.factor", "/rope_scaling/factor"},
    {"rope.scaling.original_context_length",
     "/original_max_position_embeddings"},
    {"rope.scaling.type", "/rope_scaling/rope_type"},
    {"rope.scaling.yarn_beta_fast", "/rope_scaling/beta_fast"},
    {"rope.scaling.yarn_beta_slow", "/rope_scaling/beta_slow"}};

/// GGUF's architectures, and the `model_type` of each.
constexpr std::pair<StringRef, StringRef> kArchitectures[] = {
    {"llama", "llama"},        {"qwen2", "qwen2"},
    {"qwen3", "qwen3"},        {"qwen3moe", "qwen3_moe"},
    {"gemma3", "gemma3_text"}, {"phi3", "phi3"},
    {"granite", "granite"},    {"granitemoe", "granitemoe"},
    {"gpt-oss", "gpt_oss"}};

json toJson(const formats::Gguf::Value &value) {
  return std::visit(
      []<typename Held>(const Held &held) {
        if constexpr (std::is_same_v<Held, formats::Gguf::Array>)
          return json::array({"..."});
        else
          return json(held);
      },
      value);
}

/// GGUF has a tensor where a config.json has a list.
void addRopeFactors(const formats::Gguf &gguf, StringRef tensor, StringRef key,
                    json &config) {
  auto found = gguf.tensors.find(tensor);
  if (found == gguf.tensors.end() || found->second.type != "f32")
    return;
  std::span<const char> bytes = found->second.data;
  std::vector<float> factors(bytes.size() / sizeof(float));
  llvm::copy(bytes, reinterpret_cast<char *>(factors.data()));
  config["rope_scaling"][key.str()] = factors;
}

} // namespace

Settings translateGgufSettings(const formats::Gguf &gguf,
                               const std::string &name, Problem &problem) {
  json all = json::object();
  for (const auto &[key, value] : gguf.metadata)
    all[std::string(key)] = toJson(value);
  Settings metadata(all, name, problem);
  if (metadata.getInteger("split.count", 0, 0) > 1)
    metadata.refuse("split.count",
                    "join the parts with llama-gguf-split --merge");
  metadata.getText("general.architecture");
  StringRef family = metadata.getChoice(
      "general.architecture",
      llvm::to_vector(llvm::make_first_range(kArchitectures)));
  std::string prefix = family.str() + ".";

  // llama.cpp's defaults, where they are not the family's.
  json config = {
      {"model_type", std::ranges::find(kArchitectures, family,
                                       &std::pair<StringRef, StringRef>::first)
                         ->second.str()},
      {"rope_scaling", nullptr},
      {"num_key_value_heads", nullptr},
      {"head_dim", nullptr},
      {"sliding_window", nullptr},
      {"rope_theta", 10000},
      {"tie_word_embeddings", !gguf.tensors.contains("output.weight")}};
  for (auto [key, place] : kKeys) {
    std::string whole = prefix + key.str();
    metadata.ignore(StringRef(whole));
    // A setting that is off is written as 0.
    if (metadata.has(whole) &&
        (all[whole] != 0 || key == "block_count" || key.ends_with("epsilon")))
      config[json::json_pointer(place.str())] = all[whole];
  }
  metadata.refuseUnread([&](StringRef key) {
    // The tensors' shapes say as much.
    return key.consume_front(prefix) &&
           !llvm::is_contained({"vocab_size", "attention.value_length",
                                "rope.scaling.finetuned"},
                               key);
  });

  auto embedding = gguf.tensors.find("token_embd.weight");
  if (embedding != gguf.tensors.end() && !embedding->second.shape.empty())
    config["vocab_size"] = embedding->second.shape[0];
  else
    problem.report(name + " has no tensor \"token_embd.weight\"");
  if (family != "qwen2" && gguf.tensors.contains("blk.0.attn_q.bias"))
    config["attention_bias"] = true;
  if (gguf.tensors.contains("blk.0.ffn_up.bias"))
    config["mlp_bias"] = true;

  addRopeFactors(gguf, "rope_freqs.weight", "divisors", config);
  addRopeFactors(gguf, "rope_factors_long.weight", "long_factor", config);
  addRopeFactors(gguf, "rope_factors_short.weight", "short_factor", config);
  json &rope = config["rope_scaling"];
  if (rope.contains("short_factor"))
    rope["rope_type"] = "longrope";
  if (rope.contains("rope_type") && rope["rope_type"] == "none")
    rope["rope_type"] = "default";
  else if (rope.contains("factor"))
    rope.emplace("rope_type", "linear");

  if (family == "llama" && config.contains("num_local_experts"))
    config["model_type"] = "mixtral";
  if (family == "qwen3moe")
    config["norm_topk_prob"] = true;
  // The file does not say this, and llama.cpp rounds the ramp's ends. But the
  // model was trained without.
  if (family == "gpt-oss" && rope.contains("rope_type") &&
      rope["rope_type"] == "yarn")
    rope["truncate"] = false;
  if (family == "gemma3") {
    // The file does not say this. It is the head's size in all but the model of
    // 27B.
    constexpr int64_t kLayersOf27B = 62;
    config["query_pre_attn_scalar"] =
        metadata.getInteger(prefix + "block_count", 0) == kLayersOf27B
            ? metadata.getSize(prefix + "embedding_length") /
                  metadata.getSize(prefix + "attention.head_count")
            : metadata.getSize(prefix + "attention.key_length");
  }
  return {std::move(config), name, problem};
}

} // namespace tercet::frontend
