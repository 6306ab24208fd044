// ONNX Runtime's MoE, and QMoE, whose weights are integers.

#include "compiler/frontend/builder/Experts.h"
#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Heads.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/PackedIntegers.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t {
  kInput,
  kScores,
  kFirstLayer,
  kFirstZeroPoints = 11,
  kShares = 14,
  kEnd
};
/// In the order of their inputs: fc1, fc2 and fc3.
enum Layer : uint8_t { kGate, kDown, kUp };
enum Fusion : uint8_t { kApart, kInterleaved, kJoined };

class Mixture {
public:
  Mixture(Builder &builder, const Node &node, bool isQuantized)
      : builder(builder), node(node), isQuantized(isQuantized),
        f32(builder.ir.getF32Type()) {}

  FailureOr<Tensor> lower() {
    const Tensor &input = node[kInput];
    if (failed(checkForm()))
      return failure();
    Expr tokens = symbolic::product(ArrayRef(input.shape).drop_back()),
         width = input.shape.back();
    experts = builder.sizes.simplify(findWeights(kGate)->shape[0]);
    int64_t count = node.getInt("k", 1);
    if (failed(requireShape(builder, node[kScores], {tokens, experts},
                            "router_probs")) ||
        failed(builder.sizes.require(between(1, count, experts),
                                     "k is {}, but there are {} experts",
                                     {count, experts})) ||
        failed(builder.sizes.require(lessEqual(tokens * count, INT32_MAX),
                                     "{} tokens are too many", tokens)))
      return failure();
    Tensor scores = convert(builder, node[kScores], f32);
    scores.shape = builder.sizes.simplify(scores.shape);
    routes = route(builder, scores, count);
    FailureOr<Tensor> shares = findOwnShares(scores);
    if (failed(shares))
      return failure();
    FailureOr<Tensor> hidden =
        findHidden(reshape(builder, input, {tokens, width}));
    if (failed(hidden))
      return failure();
    FailureOr<Tensor> rows = project(*hidden, kDown, width);
    if (failed(rows))
      return failure();
    return reshape(
        builder,
        convert(builder, mix(builder, routes, *rows, *shares), input.type),
        input.shape);
  }

private:
  /// Each layer's inputs are its weights, any scales, and its bias.
  unsigned getFirstInput(Layer layer) const {
    return kFirstLayer + layer * (isQuantized ? 3 : 2);
  }
  const Tensor *findWeights(Layer layer) const {
    return node.find(getFirstInput(layer));
  }
  static std::string getName(Layer layer, StringRef part) {
    return ("fc" + Twine(layer + 1) + "_" + part).str();
  }

  LogicalResult checkForm() {
    if (failed(checkRank(builder, node[kInput], "input", 2, 3)) ||
        failed(refuseInputsFrom(builder, node, kEnd)) ||
        failed(requireAttribute(builder, node, "use_sparse_mixer", 0)) ||
        failed(requireAttribute(builder, node, "swiglu_limit_after_activation",
                                0)) ||
        failed(getChoice(builder, node, "quant_type", {"int"})))
      return failure();
    if (node.getInt("weights_prepacked", 0) > 0)
      return builder.error() << "weights_prepacked is not supported; export "
                                "the weights in the plain layout";
    for (Layer layer : {kGate, kDown, kUp})
      if (findWeights(layer) &&
          failed(checkRank(builder, *findWeights(layer),
                           getName(layer, "experts_weights"), 3, 3)))
        return failure();
    return success();
  }

  FailureOr<Tensor> findOwnShares(const Tensor &scores) {
    bool normalizes = node.getInt("normalize_routing_weights", 0);
    const Tensor *given = node.find(kShares);
    // ONNX Runtime's QMoE normalises a softmax whatever the attribute says.
    if (!given)
      return findShares(builder, routes, scores, normalizes || isQuantized);
    if (failed(requireShape(builder, *given, scores.shape, "router_weights")))
      return failure();
    Tensor shares = takeChosen(builder, routes, convert(builder, *given, f32));
    if (!normalizes)
      return shares;
    Tensor sums = reduce(builder, shares.shape, 0U, Combiner::Sum, f32,
                         access(shares), firstInput);
    return generate(
        builder, shares.shape, f32, {access(shares), access(sums)},
        [](Body &in) { return (~in[1].equals(0)).select(in[0] / in[1], 0); });
  }

  FailureOr<Tensor> findHidden(const Tensor &x) {
    FailureOr<StringRef> activation =
        getChoice(builder, node, "activation_type",
                  {"relu", "gelu", "silu", "swiglu", "identity"});
    if (failed(activation))
      return failure();
    bool isSwiglu = *activation == "swiglu";
    int64_t fusion =
        isSwiglu ? node.getInt("swiglu_fusion", kApart) : int64_t(kApart);
    if (fusion < kApart || fusion > kJoined ||
        (isSwiglu && (fusion == kApart) == !findWeights(kUp)))
      return builder.error() << "swiglu needs either a swiglu_fusion of 1 or "
                                "2, or fc3_experts_weights";

    Expr rows = findWeights(kGate)->shape[1];
    Tensors halves;
    for (Layer layer : {kGate, kUp}) {
      if (!findWeights(layer))
        continue;
      FailureOr<Tensor> half = project(x, layer, rows, &routes.tokens);
      if (failed(half))
        return failure();
      halves.push_back(*half);
    }
    if (fusion != kApart) {
      FailureOr<Expr> width =
          builder.sizes.divide(rows, 2, "rows of fc1_experts_weights");
      if (failed(width))
        return failure();
      Tensor all = halves.pop_back_val();
      Slice half(all);
      half.sizes[1] = *width;
      half.steps[1] = fusion == kInterleaved ? 2 : 1;
      halves.push_back(extractSlice(builder, all, half));
      half.starts[1] = fusion == kInterleaved ? 1 : *width;
      halves.push_back(extractSlice(builder, all, half));
    }
    return generate(builder, halves[0].shape, f32,
                    {access(halves.front()), access(halves.back())},
                    [&](Body &in) {
                      if (isSwiglu)
                        return Swiglu{node.getFloat("activation_alpha", 1),
                                      node.getFloat("activation_beta", 0),
                                      node.getFloat("swiglu_limit", INFINITY)}
                            .apply(in[0], in[1]);
                      Scalar up = halves.size() > 1 ? in[1] : in[1].like(1);
                      if (*activation == "silu")
                        return Swiglu().apply(in[0], up);
                      return (*activation == "relu"   ? in[0].max(0)
                              : *activation == "gelu" ? approximateGelu(in[0])
                                                      : in[0]) *
                             up;
                    });
  }

  /// A row for each route. With `picks`, `x` has one for each token.
  FailureOr<Tensor> project(Tensor x, Layer layer, const Expr &rows,
                            const Tensor *picks = nullptr) {
    constexpr int64_t kInt8Accuracy = 4;
    Exprs shape = builder.sizes.simplify({experts, rows, x.shape[1]});
    FailureOr<Tensor> matrices = *findWeights(layer);
    if (isQuantized)
      matrices = decode(layer, shape);
    if (failed(matrices) ||
        failed(requireShape(builder, *matrices, shape,
                            getName(layer, "experts_weights"))))
      return failure();
    x.shape = builder.sizes.simplify(x.shape);
    if (int64_t block = node.getInt("block_size", 0);
        block > 0 && node.getInt("accuracy_level", 0) == kInt8Accuracy)
      x = roundToInt8(builder, x, block, picks);
    else if (picks)
      x = takeRows(builder, x, *picks);
    Tensor y = multiplyByExperts(builder, x, *matrices, routes.experts);
    const Tensor *bias =
        node.find(getFirstInput(layer) + (isQuantized ? 2 : 1));
    if (!bias)
      return y;
    if (failed(requireShape(builder, *bias, {experts, rows},
                            getName(layer, "experts_bias"))))
      return failure();
    return generate(
        builder, y.shape, f32,
        {access(y), access(takeRows(builder, *bias, routes.experts))},
        [](Body &in) { return in[0] + in[1].widen(); });
  }

  /// Integers of `shape`, whose last dimension is packed into bytes.
  FailureOr<Tensor> readIntegers(const Tensor &bytes, unsigned bits,
                                 ArrayRef<Expr> shape, StringRef what) {
    Exprs packed(shape);
    packed.back() = ceilDiv(shape.back(), 8 / bits);
    if (failed(requireShape(builder, bytes, packed, what)))
      return failure();
    Expr rows = symbolic::product(shape.drop_back());
    FailureOr<Tensor> matrix =
        unpack(builder, reshape(builder, bytes, {rows, packed.back()}), bits,
               {rows, shape.back()}, shape.back(), what);
    if (failed(matrix))
      return failure();
    return reshape(builder, *matrix, shape);
  }

  FailureOr<Tensor> decode(Layer layer, ArrayRef<Expr> shape) {
    int64_t bits = node.getInt(getName(layer, "expert_weight_bits"),
                               node.getInt("expert_weight_bits", 4)),
            block = node.getInt("block_size", 0);
    if (bits != 4 && bits != 8)
      return builder.error()
             << "expert_weight_bits is " << bits << "; expected 4 or 8";
    const Tensor *scales = node.find(getFirstInput(layer) + 1);
    if (!scales)
      return builder.error() << getName(layer, "scales") << " is missing";
    bool hasBlocks = scales->getRank() == 3 && block > 0;
    Exprs scaleShape(shape.drop_back());
    if (hasBlocks)
      scaleShape.push_back(ceilDiv(shape.back(), block));
    auto read = [&](const Tensor &tensor) {
      return hasBlocks ? accessBlocks(tensor, 2, block) : access(tensor);
    };
    FailureOr<Tensor> elements = readIntegers(
        *findWeights(layer), bits, shape, getName(layer, "experts_weights"));
    if (failed(elements) || failed(requireShape(builder, *scales, scaleShape,
                                                getName(layer, "scales"))))
      return failure();
    const Tensor *given = node.find(unsigned(kFirstZeroPoints) + layer);
    if (!given)
      return dequantize(
          builder, *elements,
          {read(*scales), access(makeMiddle(builder, elements->type))}, f32);
    FailureOr<Tensor> zeroPoints =
        readIntegers(*given, bits, scaleShape, getName(layer, "zero_points"));
    if (failed(zeroPoints))
      return failure();
    return dequantize(builder, *elements, {read(*scales), read(*zeroPoints)},
                      f32);
  }

  Builder &builder;
  const Node &node;
  bool isQuantized;
  Type f32;
  Expr experts;
  Routes routes;
};

} // namespace

void addMixtureOfExperts(LoweringTable &table) {
  for (bool isQuantized : {false, true})
    table[isQuantized ? "com.microsoft.QMoE" : "com.microsoft.MoE"] =
        [=](Builder &builder, Node &node) {
          return node.yield(Mixture(builder, node, isQuantized).lower());
        };
}

} // namespace tercet::frontend
