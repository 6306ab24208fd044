#include "compiler/frontend/checkpoint/Weights.h"

#include "compiler/frontend/builder/Names.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// What Hugging Face and GGUF call a tensor.
struct Name {
  StringRef inFolder, inGguf;
};

class WeightReader {
public:
  WeightReader(Builder &builder, Checkpoint &checkpoint, const Decoder &decoder,
               const ImportOptions &options)
      : builder(builder), checkpoint(checkpoint), decoder(decoder),
        packing(Packing::read(
            checkpoint.settings->getGroup("quantization_config"))) {
    if (!options.quantize.empty())
      quantization =
          Quantization::parse(builder, options.quantize, checkpoint.problem);
  }

  Weights readAll() {
    // A model that also takes images has its text model under another name.
    std::string model = "model.", head;
    if (checkpoint.find("language_model.model.norm.weight"))
      model = (head = "language_model.") + "model.";
    else if (checkpoint.find("model.language_model.norm.weight"))
      model += "language_model.";

    Weights weights;
    enter(model, "");
    weights.embedding = readMatrix({"embed_tokens", "token_embd"},
                                   decoder.vocabulary, decoder.width);
    weights.lastGains = readGains({"norm", "output_norm"}, decoder.width);
    for (size_t i = 0; i < decoder.layers.size() && !checkpoint.problem; ++i) {
      enter(model + "layers." + Twine(i) + ".", "blk." + Twine(i) + ".");
      weights.layers.push_back(readLayer());
    }
    enter(head, "");
    weights.toLogits = decoder.tiesEmbeddings && !hasOwnHead()
                           ? weights.embedding
                           : readMatrix({"lm_head", "output"},
                                        decoder.vocabulary, decoder.width);
    for (StringRef part :
         {"lm_head.weight", "rotary_emb.inv_freq", "rope_freqs.",
          "rope_factors_", "vision_tower.", "multi_modal_projector."})
      checkpoint.ignore(part);
    checkpoint.refuseUntaken();
    return weights;
  }

  std::optional<Quantization> quantization;
  /// The checkpoint's own type: the embedding's, or f32 if that is quantised.
  Type floats;

private:
  void enter(const Twine &inFolder, const Twine &inGguf) {
    prefix = (checkpoint.isGguf ? inGguf : inFolder).str();
  }

  std::string spell(Name name) const {
    return prefix + (checkpoint.isGguf ? name.inGguf : name.inFolder).str();
  }

  /// `transformers` unties a head that is stored with values of its own.
  bool hasOwnHead() const {
    const Stored *head = checkpoint.find(prefix + "lm_head.weight"),
                 *embedding =
                     checkpoint.find(prefix + "model.embed_tokens.weight");
    return head && (!embedding || !std::ranges::equal(head->bytes.data,
                                                      embedding->bytes.data));
  }

  Tensor readVector(const Twine &name, int64_t length) {
    const Stored *stored = checkpoint.take(name, length, kFloatTypes);
    return stored ? makeConstant(builder, *stored, Expr(length)) : Tensor();
  }

  Tensor readGains(Name name, int64_t length) {
    return readVector(spell(name) + ".weight", length);
  }

  Weight readMatrix(Name name, int64_t rows, int64_t depth,
                    bool hasBias = false) {
    std::string layer = spell(name);
    std::optional<Weight> weight =
        packing.readWeight(builder, checkpoint, layer, rows, depth);
    if (!weight) {
      const Stored *stored = checkpoint.take(
          layer + ".weight", {rows, depth},
          checkpoint.isGguf ? ArrayRef<StringRef>() : kFloatTypes);
      weight = !stored ? Weight()
               : llvm::is_contained(kFloatTypes, stored->type)
                   ? Weight{.elements =
                                makeConstant(builder, *stored, {rows, depth})}
                   : readGgufBlocks(builder, *stored);
    }
    if (!floats)
      floats = weight->scales.empty() ? weight->elements.type
                                      : builder.ir.getF32Type();
    // Some quantisers write a bias, of zeros, where the model has none.
    if (hasBias || (packing.kind != Packing::Kind::None &&
                    checkpoint.find(layer + ".bias")))
      weight->bias = readVector(layer + ".bias", rows);
    return quantization && !checkpoint.problem
               ? quantization->apply(builder, *weight)
               : *weight;
  }

  LayerWeights readLayer() {
    int64_t width = decoder.width, hidden = decoder.hiddenWidth,
            queries = decoder.heads * decoder.headWidth,
            keys = decoder.groups * decoder.headWidth;
    LayerWeights layer;
    layer.beforeAttention = readGains({"input_layernorm", "attn_norm"}, width);
    if (decoder.normalizesOutputs) {
      layer.afterAttention =
          readGains({"post_attention_layernorm", "post_attention_norm"}, width);
      layer.beforeMlp =
          readGains({"pre_feedforward_layernorm", "ffn_norm"}, width);
      layer.afterMlp =
          readGains({"post_feedforward_layernorm", "post_ffw_norm"}, width);
    } else {
      layer.beforeMlp =
          readGains({"post_attention_layernorm", "ffn_norm"}, width);
    }
    if (decoder.normalizesHeads) {
      layer.queryGains =
          readGains({"self_attn.q_norm", "attn_q_norm"}, decoder.headWidth);
      layer.keyGains =
          readGains({"self_attn.k_norm", "attn_k_norm"}, decoder.headWidth);
    }
    auto toHeads = [&](Name name, int64_t rows) {
      return readMatrix(name, rows, width, decoder.hasQkvBias);
    };
    auto toHidden = [&](Name name, int64_t rows) {
      return readMatrix(name, rows, width, decoder.hasMlpBias);
    };
    if (decoder.fusesProjections) {
      layer.toHeads = {
          toHeads({"self_attn.qkv_proj", "attn_qkv"}, queries + 2 * keys)};
      layer.toHidden = {toHidden({"mlp.gate_up_proj", "ffn_up"}, 2 * hidden)};
    } else {
      layer.toHeads = {toHeads({"self_attn.q_proj", "attn_q"}, queries),
                       toHeads({"self_attn.k_proj", "attn_k"}, keys),
                       toHeads({"self_attn.v_proj", "attn_v"}, keys)};
      layer.toHidden = {toHidden({"mlp.gate_proj", "ffn_gate"}, hidden),
                        toHidden({"mlp.up_proj", "ffn_up"}, hidden)};
    }
    layer.fromHeads = readMatrix({"self_attn.o_proj", "attn_output"}, width,
                                 queries, decoder.hasOutputBias);
    layer.fromHidden = readMatrix({"mlp.down_proj", "ffn_down"}, width, hidden,
                                  decoder.hasMlpBias);
    return layer;
  }

  Builder &builder;
  Checkpoint &checkpoint;
  const Decoder &decoder;
  Packing packing;
  std::string prefix;
};

bool hasGgufBlocks(const Checkpoint &checkpoint) {
  return checkpoint.isGguf &&
         llvm::any_of(checkpoint.getTensors(), [](const auto &entry) {
           return !llvm::is_contained(kFloatTypes, entry.second.type);
         });
}

void checkChoice(Problem &problem, StringRef what, StringRef given,
                 ArrayRef<StringRef> choices) {
  if (!given.empty() && !llvm::is_contained(choices, given))
    problem.report(what + " cannot be " + quote(given) + "; expected " +
                   llvm::join(choices, ", "));
}

} // namespace

Weights readWeights(Builder &builder, Checkpoint &checkpoint,
                    const Decoder &decoder, const ImportOptions &options) {
  checkChoice(checkpoint.problem, "activations", options.activations,
              {"f32", "f16", "bf16", "int8"});
  checkChoice(checkpoint.problem, "the cache's type", options.cacheType,
              {"f32", "f16", "bf16", "fp8"});
  WeightReader reader(builder, checkpoint, decoder, options);
  Weights weights = reader.readAll();
  if (checkpoint.problem)
    return weights;

  // GGUF's blocks are run as llama.cpp runs them: with int8, and a cache of
  // f16.
  bool hasBlocks = hasGgufBlocks(checkpoint);
  weights.activations = {hasBlocks ? builder.ir.getF32Type() : reader.floats,
                         hasBlocks || (reader.quantization &&
                                       reader.quantization->type.isInteger())};
  weights.cacheType = hasBlocks ? builder.ir.getF16Type() : reader.floats;
  if (options.activations == "int8") {
    weights.activations.areInt8 = true;
  } else if (!options.activations.empty()) {
    weights.cacheType = getNamedType(builder, options.activations);
    weights.activations = {weights.cacheType};
  }
  if (!options.cacheType.empty())
    weights.cacheType = getNamedType(
        builder, options.cacheType == "fp8" ? "f8E4M3FN" : options.cacheType);
  return weights;
}

} // namespace tercet::frontend
