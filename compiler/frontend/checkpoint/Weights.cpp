#include "compiler/frontend/checkpoint/Weights.h"

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"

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
      weights.layers.push_back(readLayer(decoder.layers[i].hasExperts));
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

  /// Floats, or GGUF's blocks.
  Weight readUnpacked(const Twine &name, ArrayRef<int64_t> shape) {
    const Stored *stored = checkpoint.take(
        name, shape, checkpoint.isGguf ? ArrayRef<StringRef>() : kFloatTypes);
    if (!stored)
      return {};
    if (!llvm::is_contained(kFloatTypes, stored->type))
      return readGgufBlocks(builder, *stored);
    return {.elements = makeConstant(builder, *stored,
                                     Exprs(shape.begin(), shape.end()))};
  }

  Weight readStored(const std::string &layer, int64_t rows, int64_t depth,
                    bool hasBias) {
    std::optional<Weight> weight =
        packing.readWeight(builder, checkpoint, layer, rows, depth);
    if (!weight)
      weight = readUnpacked(layer + ".weight", {rows, depth});
    if (!floats)
      floats = weight->scales.empty() ? weight->elements.type
                                      : builder.ir.getF32Type();
    // Some quantisers write a bias, of zeros, where the model has none.
    if (hasBias || (packing.kind != Packing::Kind::None &&
                    checkpoint.find(layer + ".bias")))
      weight->bias = readVector(layer + ".bias", rows);
    return *weight;
  }

  Weight quantizeIfAsked(const Weight &weight) {
    return quantization && !checkpoint.problem
               ? quantization->apply(builder, weight)
               : weight;
  }

  Weight readMatrix(Name name, int64_t rows, int64_t depth,
                    bool hasBias = false) {
    return quantizeIfAsked(readStored(spell(name), rows, depth, hasBias));
  }

  /// From the layer `name` of each of the experts under `block`.
  Weight readApart(const std::string &block, StringRef name, int64_t rows,
                   int64_t depth) {
    std::vector<Weight> weights;
    for (int64_t i = 0; i < decoder.experts.count && !checkpoint.problem; ++i)
      weights.push_back(readStored(
          (block + "experts." + Twine(i) + "." + name).str(), rows, depth,
          /*hasBias=*/false));
    if (checkpoint.problem)
      return {};
    return quantizeIfAsked(
        stack(builder, weights, (block + name).str(), checkpoint.problem));
  }

  /// From one tensor that has all experts, which is a layer's or is bare.
  Weight readStack(const std::string &name, int64_t rows, int64_t depth) {
    const Decoder::Experts &experts = decoder.experts;
    bool isLayer = checkpoint.isGguf || checkpoint.find(name + ".weight");
    std::string whole = isLayer ? name + ".weight" : name;
    std::optional<Weight> weight = packing.readStack(
        builder, checkpoint, name, {experts.count, rows, depth});
    if (!weight && experts.areInterleaved && !isLayer) {
      weight = readUnpacked(whole, {experts.count, depth, rows});
      if (!checkpoint.problem)
        weight->elements = transpose(builder, weight->elements, {0, 2, 1});
    }
    if (!weight)
      weight = readUnpacked(whole, {experts.count, rows, depth});
    if (experts.haveBiases)
      if (const Stored *bias =
              checkpoint.take(name + (isLayer ? ".bias" : "_bias"),
                              {experts.count, rows}, kFloatTypes))
        weight->bias = makeConstant(builder, *bias, {experts.count, rows});
    return quantizeIfAsked(*weight);
  }

  void readExperts(LayerWeights &layer) {
    const Decoder::Experts &experts = decoder.experts;
    int64_t width = decoder.width, hidden = experts.hiddenWidth;
    auto has = [&](const Twine &start) {
      auto next = checkpoint.getTensors().lower_bound(start.str());
      return next != checkpoint.getTensors().end() &&
             next->first.starts_with(start.str());
    };
    std::string block = checkpoint.isGguf ? prefix
                        : has(prefix + "block_sparse_moe.")
                            ? prefix + "block_sparse_moe."
                            : prefix + "mlp.";
    // A small change of a score would choose another expert, so the router is
    // never quantised here.
    layer.router =
        readStored(block + (checkpoint.isGguf              ? "ffn_gate_inp"
                            : has(block + "router.layer.") ? "router.layer"
                            : has(block + "router.")       ? "router"
                                                           : "gate"),
                   experts.count, width, experts.haveBiases);
    if (checkpoint.isGguf) {
      layer.toHidden = {readStack(block + "ffn_gate_exps", hidden, width),
                        readStack(block + "ffn_up_exps", hidden, width)};
      layer.fromHidden = readStack(block + "ffn_down_exps", width, hidden);
    } else if (has(block + "experts.0.")) {
      bool areNumbered = has(block + "experts.0.w1.");
      layer.toHidden = {
          readApart(block, areNumbered ? "w1" : "gate_proj", hidden, width),
          readApart(block, areNumbered ? "w3" : "up_proj", hidden, width)};
      layer.fromHidden =
          readApart(block, areNumbered ? "w2" : "down_proj", width, hidden);
    } else {
      bool areLayers = has(block + "input_linear.");
      layer.toHidden = {readStack(
          block + (areLayers ? "input_linear" : "experts.gate_up_proj"),
          2 * hidden, width)};
      layer.fromHidden =
          readStack(block + (areLayers ? "output_linear" : "experts.down_proj"),
                    width, hidden);
      layer.interleavesHidden = experts.areInterleaved;
    }
  }

  void readMlp(LayerWeights &layer) {
    int64_t width = decoder.width, hidden = decoder.hiddenWidth;
    auto toHidden = [&](Name name, int64_t rows) {
      return readMatrix(name, rows, width, decoder.hasMlpBias);
    };
    if (decoder.fusesProjections)
      layer.toHidden = {toHidden({"mlp.gate_up_proj", "ffn_up"}, 2 * hidden)};
    else
      layer.toHidden = {toHidden({"mlp.gate_proj", "ffn_gate"}, hidden),
                        toHidden({"mlp.up_proj", "ffn_up"}, hidden)};
    layer.fromHidden = readMatrix({"mlp.down_proj", "ffn_down"}, width, hidden,
                                  decoder.hasMlpBias);
  }

  LayerWeights readLayer(bool hasExperts) {
    int64_t width = decoder.width, queries = decoder.heads * decoder.headWidth,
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
          readGains({"post_attention_layernorm",
                     checkpoint.find(prefix + "post_attention_norm.weight")
                         ? "post_attention_norm"
                         : "ffn_norm"},
                    width);
    }
    if (decoder.hasSinks)
      layer.sinks = readVector(spell({"self_attn.sinks", "attn_sinks.weight"}),
                               decoder.heads);
    if (decoder.normalizesHeads) {
      layer.queryGains =
          readGains({"self_attn.q_norm", "attn_q_norm"}, decoder.headWidth);
      layer.keyGains =
          readGains({"self_attn.k_norm", "attn_k_norm"}, decoder.headWidth);
    }
    auto toHeads = [&](Name name, int64_t rows) {
      return readMatrix(name, rows, width, decoder.hasQkvBias);
    };
    if (decoder.fusesProjections)
      layer.toHeads = {
          toHeads({"self_attn.qkv_proj", "attn_qkv"}, queries + 2 * keys)};
    else
      layer.toHeads = {toHeads({"self_attn.q_proj", "attn_q"}, queries),
                       toHeads({"self_attn.k_proj", "attn_k"}, keys),
                       toHeads({"self_attn.v_proj", "attn_v"}, keys)};
    layer.fromHeads = readMatrix({"self_attn.o_proj", "attn_output"}, width,
                                 queries, decoder.hasOutputBias);
    if (hasExperts)
      readExperts(layer);
    else
      readMlp(layer);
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
