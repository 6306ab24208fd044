// The decoder's arithmetic. Only a matmul's input and the cache are narrower
// than f32.

#include "compiler/frontend/checkpoint/Layers.h"

#include "compiler/frontend/builder/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tercet::frontend {
namespace {

class Layers {
public:
  Layers(Builder &builder, const Decoder &decoder,
         const Activations &activations, const Batch &batch)
      : builder(builder), decoder(decoder), activations(activations),
        batch(batch), f32(builder.ir.getF32Type()),
        tokens(batch.positions.shape[0]) {}

  /// Names the ops that follow, in profiles and errors.
  void enter(const Twine &name) {
    builder.ir.setLoc(NameLoc::get(builder.ir.getStringAttr(name)));
  }

  Tensor scale(const Tensor &x, double factor) {
    return factor == 1 ? x
                       : generate(builder, x.shape, f32, access(x),
                                  [&](Body &in) { return in[0] * factor; });
  }

  /// By the root of the mean square along the last dimension.
  Tensor normalize(const Tensor &x, const Tensor &gains) {
    unsigned last = x.getRank() - 1;
    Tensor squares =
        reduce(builder, x.shape, loopRange(0, last), Combiner::Sum, f32,
               access(x), [](Body &in) { return in[0] * in[0]; });
    Tensor inverses =
        generate(builder, squares.shape, f32, access(squares), [&](Body &in) {
          Scalar mean = in[0] / in.size(x.shape[last]).to(f32);
          return mean.like(1) / (mean + decoder.epsilon).apply<math::SqrtOp>();
        });
    return generate(
        builder, x.shape, f32,
        {access(x), access(inverses), access(gains, last)}, [&](Body &in) {
          Scalar gain = in[2].widen();
          return in[0] * in[1] *
                 (decoder.gainOffset != 0 ? gain + decoder.gainOffset : gain);
        });
  }

  FailureOr<Tensor> addAttention(const Tensor &x, const Decoder::Layer &layer,
                                 const LayerWeights &weights, Tensor &keys,
                                 Tensor &values) {
    int64_t heads = decoder.heads, groups = decoder.groups,
            width = decoder.headWidth;
    Tensors parts =
        projectParts(normalize(x, weights.beforeAttention), weights.toHeads,
                     {heads * width, groups * width, groups * width});
    auto split = [&](const Tensor &part, int64_t count) {
      return reshape(builder, part, {tokens, count, width});
    };
    auto prepare = [&](const Tensor &part, const Tensor &gains) {
      return rotate(decoder.normalizesHeads ? normalize(part, gains) : part,
                    layer.rope);
    };
    Tensor queries =
        reshape(builder, prepare(split(parts[0], heads), weights.queryGains),
                {tokens, groups, heads / groups, width});
    keys = writeToCache(builder, batch, keys,
                        prepare(split(parts[1], groups), weights.keyGains));
    values = writeToCache(builder, batch, values, split(parts[2], groups));
    FailureOr<Tensor> mixed =
        attendToCache(builder, batch, queries, keys, values, decoder.scoreScale,
                      layer.window);
    if (failed(mixed))
      return failure();
    return addResidual(x, reshape(builder, *mixed, {tokens, heads * width}),
                       weights.fromHeads, weights.afterAttention);
  }

  Tensor addMlp(const Tensor &x, const LayerWeights &weights) {
    Tensors halves =
        projectParts(normalize(x, weights.beforeMlp), weights.toHidden,
                     {decoder.hiddenWidth, decoder.hiddenWidth});
    Tensor gated =
        generate(builder, halves[0].shape, f32,
                 {access(halves[0]), access(halves[1])}, [&](Body &in) {
                   // GELU's form with tanh is such a product too: (1 + tanh(u))
                   // / 2 is the sigmoid of 2u.
                   constexpr double kCubic = 0.044715;
                   Scalar z = !decoder.hasGelu
                                  ? in[0]
                                  : (in[0] + in[0] * in[0] * in[0] * kCubic) *
                                        std::sqrt(8 / std::numbers::pi);
                   return in[0] / ((-z).apply<math::ExpOp>() + 1) * in[1];
                 });
    return addResidual(x, gated, weights.fromHidden, weights.afterMlp);
  }

  Tensor findLogits(const Tensor &x, const Tensor &wanted,
                    const Weights &weights) {
    Tensor rows =
        normalize(lookUp(builder, {.elements = x}, wanted), weights.lastGains);
    Tensor logits = scale(project(builder, rows, weights.toLogits, activations),
                          decoder.logitScale);
    if (decoder.logitCap == 0)
      return logits;
    return generate(builder, logits.shape, f32, access(logits), [&](Body &in) {
      return (in[0] / decoder.logitCap).apply<math::TanhOp>() *
             decoder.logitCap;
    });
  }

private:
  /// There is a weight for each part, or one for all.
  Tensors projectParts(const Tensor &x, ArrayRef<Weight> weights,
                       ArrayRef<int64_t> widths) {
    Tensors parts;
    for (const Weight &weight : weights)
      parts.push_back(project(builder, x, weight, activations));
    if (parts.size() == widths.size())
      return parts;
    Tensor all = parts.pop_back_val();
    Slice part(all);
    for (int64_t width : widths) {
      part.sizes[1] = width;
      parts.push_back(extractSlice(builder, all, part));
      part.starts[1] = part.starts[1] + width;
    }
    return parts;
  }

  Tensor addResidual(const Tensor &x, const Tensor &inner, const Weight &weight,
                     const Tensor &gains) {
    Tensor change = project(builder, inner, weight, activations);
    change =
        scale(decoder.normalizesOutputs ? normalize(change, gains) : change,
              decoder.residualScale);
    return generate(builder, x.shape, f32, {access(x), access(change)},
                    [](Body &in) { return in[0] + in[1]; });
  }

  /// The cosine or the sine for each token and each element of a head. An
  /// element that does not turn has 1 and 0. Layers of one rope share these.
  Tensor tabulate(const Rope &rope, bool isSine) {
    int64_t pairs = std::ssize(rope.frequencies);
    SmallVector<float> frequencies(decoder.headWidth, 0);
    // The first of a pair takes the sine with a minus.
    for (int64_t i = 0; i < pairs; ++i) {
      frequencies[decoder.interleavesPairs ? 2 * i : i] = -rope.frequencies[i];
      frequencies[decoder.interleavesPairs ? 2 * i + 1 : i + pairs] =
          rope.frequencies[i];
    }
    Tensor table = Tensor::ofConstant(
        DenseElementsAttr::get(builder.getType(Expr(decoder.headWidth), f32),
                               ArrayRef(frequencies)),
        f32);
    return generate(
        builder, {tokens, decoder.headWidth}, f32,
        {access(batch.positions), access(table, 1U)}, [&](Body &in) {
          Scalar angle = in[0].to(f32) * in[1];
          Scalar value =
              isSine ? angle.apply<math::SinOp>() : angle.apply<math::CosOp>();
          return (in.index(1) < pairs * 2).select(value * rope.gain, value);
        });
  }

  /// Of [token, head, width].
  Tensor rotate(const Tensor &x, const Rope &rope) {
    int64_t pairs = std::ssize(rope.frequencies);
    return generate(
        builder, x.shape, f32,
        {access(x), access(tabulate(rope, false), {0, 2}),
         access(tabulate(rope, true), {0, 2})},
        [&](Body &in) {
          Scalar own = in.index(2).min(pairs * 2 - 1);
          Scalar other = decoder.interleavesPairs
                             ? own ^ 1
                             : (own < pairs).select(own + pairs, own - pairs);
          return in[0] * in[1] +
                 in.read(x, {in.index(0), in.index(1), other}) * in[2];
        });
  }

  Builder &builder;
  const Decoder &decoder;
  const Activations &activations;
  const Batch &batch;
  Type f32;
  Expr tokens;
};

} // namespace

FailureOr<Tensor> computeLogits(Builder &builder, const Decoder &decoder,
                                const Weights &weights, const Batch &batch,
                                const Tensor &tokens, const Tensor &wanted,
                                Tensors &caches) {
  Layers layers(builder, decoder, weights.activations, batch);
  layers.enter("embedding");
  Tensor x = layers.scale(lookUp(builder, weights.embedding, tokens),
                          decoder.embeddingScale);
  for (auto [i, layer, own] : llvm::enumerate(decoder.layers, weights.layers)) {
    layers.enter("layers." + Twine(i) + ".attention");
    FailureOr<Tensor> attended =
        layers.addAttention(x, layer, own, caches[2 * i], caches[2 * i + 1]);
    if (failed(attended))
      return failure();
    layers.enter("layers." + Twine(i) + ".mlp");
    x = layers.addMlp(*attended, own);
  }
  layers.enter("logits");
  return layers.findLogits(x, wanted, weights);
}

} // namespace tercet::frontend
