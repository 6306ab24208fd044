// The decoder's arithmetic. Only a matmul's input and the cache are narrower
// than f32.

#include "compiler/frontend/checkpoint/Layers.h"

#include "compiler/frontend/builder/Concatenate.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/checkpoint/Shares.h"
#include "compiler/ir/Collectives.h"
#include "compiler/ir/Placement.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

class Layers {
public:
  Layers(Builder &builder, const Decoder &decoder, const Weights &weights,
         Generation &generation, int64_t devices, bool usesCollectives)
      : builder(builder), decoder(decoder), devices(devices),
        usesCollectives(usesCollectives), activations(weights.activations),
        cacheType(weights.cacheType), generation(generation),
        f32(builder.ir.getF32Type()), tokens(generation.getTokens().shape[0]) {
    if (decoder.shortContext > 0)
      areLong = generation.askWhichAreLong(decoder.shortContext);
  }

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

  // Between layers, `x` has a copy of the residual stream for each device.

  FailureOr<Tensors> addAttention(const Tensors &x, const Decoder::Layer &layer,
                                  const LayerWeights &weights) {
    Shares shares = shareAttention(builder, decoder, weights, devices);
    Tensors terms;
    for (const Share &share : shares) {
      FailureOr<Tensor> term = buildOn(share.device, [&] {
        return attend(x[share.device], layer, share.weights, share.count,
                      shares.size() > 1 ? std::optional(share.device)
                                        : std::nullopt);
      });
      if (failed(term))
        return failure();
      terms.push_back(*term);
    }
    return addSum(x, terms, weights.afterAttention);
  }

  Tensors addMlp(const Tensors &x, const LayerWeights &weights) {
    const Decoder::Experts &experts = decoder.experts;
    // One device chooses, since two might round a near tie differently.
    Routes routes;
    Tensor factors;
    if (weights.router)
      factors = buildOn(0, [&] {
        Tensor scores = project(builder, normalize(x[0], weights.beforeMlp),
                                *weights.router, activations);
        routes = route(builder, scores, experts.chosen);
        return findShares(builder, routes, scores, experts.normalizes);
      });
    Tensors terms;
    for (const Share &share :
         shareMlp(builder, weights,
                  weights.router ? experts.hiddenWidth : decoder.hiddenWidth,
                  devices))
      terms.push_back(buildOn(share.device, [&] {
        Tensor input = normalize(x[share.device], weights.beforeMlp);
        return weights.router ? mix(builder, routes,
                                    applyMlp(input, share.weights, share.count,
                                             {&routes.experts, &routes.tokens}),
                                    factors)
                              : applyMlp(input, share.weights, share.count);
      }));
    return addSum(x, terms, weights.afterMlp);
  }

  Tensor findLogits(const Tensors &x, const Weights &weights) {
    Tensors parts;
    for (auto [device, weight] :
         llvm::enumerate(shareRows(builder, weights.toLogits, devices)))
      parts.push_back(buildOn(static_cast<int64_t>(device), [&] {
        return findLogits(x[device], weights.lastGains, weight);
      }));
    return parts.size() == 1
               ? parts[0]
               : buildOn(0, [&] { return *concatenate(builder, parts, 1); });
  }

  /// What `build` gives, with all of its ops on that device.
  auto buildOn(int64_t device, auto build) -> decltype(build()) {
    Operation *before = &builder.ir.getInsertionBlock()->back();
    auto result = build();
    for (Operation *op = before->getNextNode(); op && devices > 1;
         op = op->getNextNode())
      op->walk([&](Operation *each) {
        if (llvm::any_of(each->getResultTypes(), llvm::IsaPred<TensorType>) &&
            !mayVanish(each))
          pin(each, device);
      });
    return result;
  }

private:
  /// The all-reduce. Terms are added in the order of their devices.
  Tensors addSum(const Tensors &x, const Tensors &terms, const Tensor &gains) {
    auto members = llvm::to_vector(llvm::seq(devices));
    Collectives collectives(builder.ir, members);
    if (!usesCollectives || terms.size() != members.size() ||
        !collectives.canAllReduce(builder.getType(terms[0].shape, f32)))
      return addSumByTransfers(x, terms, gains);
    auto values = llvm::map_to_vector(
        terms, [&](const Tensor &term) { return builder.materialize(term); });
    auto sums = collectives.allReduce(
        values, [](ImplicitLocOpBuilder &ir, Value left, Value right) -> Value {
          return ir.create<arith::AddFOp>(left, right);
        });
    return llvm::map_to_vector<2>(members, [&](int64_t device) {
      return buildOn(device, [&] {
        return addResidual(
            x[device],
            {.type = f32, .shape = terms[0].shape, .value = sums[device]},
            gains);
      });
    });
  }

  /// With few devices each adds all terms. With more, the first does and sends
  /// the result, so that ops grow with the devices and not with their square.
  Tensors addSumByTransfers(const Tensors &x, const Tensors &terms,
                            const Tensor &gains) {
    constexpr int64_t kMostAdders = 4;
    Tensors sums;
    for (int64_t device = 0; device < (devices > kMostAdders ? 1 : devices);
         ++device)
      sums.push_back(buildOn(device, [&] {
        Tensor sum = terms.front();
        for (const Tensor &term : llvm::drop_begin(terms))
          sum = add(sum, term);
        return addResidual(x[device], sum, gains);
      }));
    sums.resize(devices, Tensor(sums.front()));
    return sums;
  }

  Tensor add(const Tensor &x, const Tensor &y) {
    return generate(builder, x.shape, f32, {access(x), access(y)},
                    [](Body &in) { return in[0] + in[1]; });
  }

  /// Of so many `groups` of heads. `part` numbers their cache, unless it is the
  /// layer's whole one.
  FailureOr<Tensor> attend(const Tensor &x, const Decoder::Layer &layer,
                           const LayerWeights &weights, int64_t groups,
                           std::optional<int64_t> part) {
    int64_t heads = decoder.heads / decoder.groups * groups,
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
    Tensor keys = prepare(split(parts[1], groups), weights.keyGains);
    FailureOr<Tensor> mixed =
        generation.attend(queries, {keys}, {split(parts[2], groups)}, cacheType,
                          {.scale = decoder.scoreScale,
                           .window = layer.window,
                           .sinks = weights.sinks},
                          part);
    if (failed(mixed))
      return failure();
    return project(builder, reshape(builder, *mixed, {tokens, heads * width}),
                   weights.fromHeads, activations);
  }

  Tensor findLogits(const Tensor &x, const Tensor &gains,
                    const Weight &weight) {
    Tensor rows = normalize(
        lookUp(builder, {.elements = x}, generation.getWanted()), gains);
    Tensor logits =
        scale(project(builder, rows, weight, activations), decoder.logitScale);
    if (decoder.logitCap == 0)
      return logits;
    return generate(builder, logits.shape, f32, access(logits), [&](Body &in) {
      return (in[0] / decoder.logitCap).apply<math::TanhOp>() *
             decoder.logitCap;
    });
  }

  Tensor applyMlp(const Tensor &x, const LayerWeights &weights, int64_t width,
                  Picks picks = {}) {
    Tensors halves = projectParts(x, weights.toHidden, {width, width}, picks,
                                  weights.interleavesHidden);
    Tensor gated =
        generate(builder, halves[0].shape, f32,
                 {access(halves[0]), access(halves[1])}, [&](Body &in) {
                   return decoder.hasGelu ? approximateGelu(in[0]) * in[1]
                                          : decoder.swiglu.apply(in[0], in[1]);
                 });
    return project(builder, gated, weights.fromHidden, activations,
                   {picks.matrices});
  }

  /// There is a weight for each part, or one for all.
  Tensors projectParts(const Tensor &x, ArrayRef<Weight> weights,
                       ArrayRef<int64_t> widths, Picks picks = {},
                       bool areInterleaved = false) {
    Tensors parts;
    for (const Weight &weight : weights)
      parts.push_back(project(builder, x, weight, activations, picks));
    if (parts.size() == widths.size())
      return parts;
    Tensor all = parts.pop_back_val();
    Slice part(all);
    part.steps[1] = areInterleaved ? std::ssize(widths) : 1;
    for (int64_t width : widths) {
      part.sizes[1] = width;
      parts.push_back(extractSlice(builder, all, part));
      part.starts[1] = part.starts[1] + (areInterleaved ? 1 : width);
    }
    return parts;
  }

  Tensor addResidual(const Tensor &x, Tensor change, const Tensor &gains) {
    change =
        scale(decoder.normalizesOutputs ? normalize(change, gains) : change,
              decoder.residualScale);
    return add(x, change);
  }

  /// From a frequency for each pair to one for each element of a head.
  Tensor spread(ArrayRef<float> ofPairs) {
    int64_t pairs = std::ssize(ofPairs);
    SmallVector<float> frequencies(decoder.headWidth, 0);
    // The first of a pair takes the sine with a minus.
    for (int64_t i = 0; i < pairs; ++i) {
      frequencies[decoder.interleavesPairs ? 2 * i : i] = -ofPairs[i];
      frequencies[decoder.interleavesPairs ? 2 * i + 1 : i + pairs] =
          ofPairs[i];
    }
    return Tensor::ofConstant(
        DenseElementsAttr::get(builder.getType(Expr(decoder.headWidth), f32),
                               ArrayRef(frequencies)),
        f32);
  }

  /// The cosine or the sine for each token and each element of a head. An
  /// element that does not turn has 1 and 0. Layers of one rope share these.
  Tensor tabulate(const Rope &rope, bool isSine) {
    int64_t pairs = std::ssize(rope.frequencies);
    SmallVector<Access, 4> inputs = {access(generation.getPositions()),
                                     access(spread(rope.frequencies), 1U)};
    bool canBeLong = !rope.longFrequencies.empty();
    if (canBeLong)
      inputs.append(
          {access(areLong), access(spread(rope.longFrequencies), 1U)});
    return generate(
        builder, {tokens, decoder.headWidth}, f32, inputs, [&](Body &in) {
          Scalar angle =
              in[0].to(f32) * (canBeLong ? in[2].select(in[3], in[1]) : in[1]);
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
  int64_t devices;
  bool usesCollectives;
  const Activations &activations;
  Type cacheType;
  Generation &generation;
  Type f32;
  Expr tokens;
  Tensor areLong;
};

} // namespace

FailureOr<Tensor> computeLogits(Builder &builder, const Decoder &decoder,
                                const Weights &weights, Generation &generation,
                                int64_t devices, bool usesCollectives) {
  Layers layers(builder, decoder, weights, generation, devices,
                usesCollectives);
  layers.enter("embedding");
  Tensors x(devices, layers.buildOn(0, [&] {
    return layers.scale(
        lookUp(builder, weights.embedding, generation.getTokens()),
        decoder.embeddingScale);
  }));
  for (auto [i, layer, own] : llvm::enumerate(decoder.layers, weights.layers)) {
    layers.enter("layers." + Twine(i) + ".attention");
    FailureOr<Tensors> attended = layers.addAttention(x, layer, own);
    if (failed(attended))
      return failure();
    layers.enter("layers." + Twine(i) + ".mlp");
    x = layers.addMlp(*attended, own);
  }
  layers.enter("logits");
  return layers.findLogits(x, weights);
}

} // namespace tercet::frontend
