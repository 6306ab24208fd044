// Softmax and the normalisations, in their numerically stable two-pass forms.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Norms.h"
#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

struct Moments {
  Tensor mean, variance;
};

/// Statistics of a tensor over all of its dimensions but `kept`.
class Rows {
public:
  Rows(Builder &builder, const Tensor &x, Loops kept)
      : builder(builder), x(x), kept(std::move(kept)) {}

  /// Reads a statistic at the row of each element.
  Access at(const Tensor &statistic) const { return access(statistic, kept); }

  Tensor fold(Combiner combiner, ArrayRef<Access> inputs,
              Formula formula) const {
    return reduce(builder, x.shape, kept, combiner, getWideType(x.type), inputs,
                  formula);
  }

  Tensor average(ArrayRef<Access> inputs, Formula formula) const {
    Tensor sums = fold(Combiner::Sum, inputs, formula);
    return generate(builder, sums.shape, sums.type, access(sums),
                    [&](Body &sum) { return divideByCount(sum, sum[0]); });
  }

  /// The corrected two-pass algorithm. Deviations from the rounded mean sum to
  /// its error, which a small variance would otherwise magnify.
  Moments findMoments() const {
    Tensor total = fold(Combiner::Sum, access(x), firstInput);
    Tensor rough = generate(builder, total.shape, total.type, access(total),
                            [&](Body &in) { return divideRoughly(in, in[0]); });
    Tensors sums =
        reduceTogether(builder, x.shape, kept, Combiner::Sum, rough.type,
                       {access(x), at(rough)}, 2, [](Body &in) {
                         Scalar deviation = in[0].widen() - in[1];
                         return Scalars{deviation, deviation * deviation};
                       });
    return {
        generate(builder, rough.shape, rough.type,
                 {access(rough), access(sums[0])},
                 [&](Body &in) { return in[0] + divideRoughly(in, in[1]); }),
        generate(builder, rough.shape, rough.type,
                 {access(sums[0]), access(sums[1])}, [&](Body &in) {
                   Scalar error = divideRoughly(in, in[0]);
                   Scalar variance = divideByCount(in, in[1]) - error * error;
                   return (variance < 0).select(variance.like(0), variance);
                 })};
  }

private:
  /// A row waits for each division, and a product is quicker.
  Scalar divideRoughly(Body &body, const Scalar &sum) const {
    return sum * divideByCount(body, sum.like(1));
  }

  Scalar divideByCount(Body &body, const Scalar &sum) const {
    Expr count = 1;
    for (auto [axis, size] : llvm::enumerate(x.shape))
      if (!llvm::is_contained(kept, axis))
        count = count * size;
    return sum / body.size(count).to(sum.getType());
  }

  Builder &builder;
  const Tensor &x;
  Loops kept;
};

Loops allBut(unsigned axis, unsigned rank) {
  Loops loops = loopRange(0, rank);
  loops.erase(loops.begin() + axis);
  return loops;
}

template <bool IsLog>
LogicalResult lowerSoftmax(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), x.getRank());
  if (failed(axis))
    return failure();
  // Models that ONNX's tools have upgraded wrap Softmax in Flatten and Reshape.
  // Working on the tensor from before that lets the two cancel.
  if (x.origin && *axis + 1 == x.getRank() && x.origin->getRank() > 0 &&
      builder.sizes.proves(equal(x.origin->shape.back(), x.shape.back())))
    return node.yield(reshape(
        builder, softmax(builder, *x.origin, x.origin->getRank() - 1, IsLog),
        x.shape));
  return node.yield(softmax(builder, x, *axis, IsLog));
}

Tensor invertDeviation(Builder &builder, const Node &node,
                       const Tensor &variance, Type type) {
  return generate(
      builder, variance.shape, type, access(variance), [&](Body &in) {
        Scalar shifted = in[0].to(type) + node.getFloat("epsilon", 1e-5F);
        return shifted.like(1) / shifted.apply<math::SqrtOp>();
      });
}

/// `inputs` are x, the mean, the inverse deviation, the scale and any bias.
Tensor normalize(Builder &builder, ArrayRef<Access> inputs) {
  const Tensor &x = inputs.front().tensor;
  Type type = getWideType(x.type);
  return generate(builder, x.shape, x.type, inputs, [&](Body &in) {
    Scalar scaled = (in[0].to(type) - in[1].to(type)) * in[2] * in[3].to(type);
    return inputs.size() > 4 ? scaled + in[4].to(type) : scaled;
  });
}

LogicalResult lowerLayerNormalization(Builder &builder, Node &node) {
  const Tensor &x = node[0], *bias = node.find(2);
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), x.getRank());
  if (failed(axis) ||
      failed(requireBroadcastsTo(builder, node[1], x.shape, "Scale")) ||
      (bias && failed(requireBroadcastsTo(builder, *bias, x.shape, "B"))))
    return failure();
  Rows rows(builder, x, loopRange(0, *axis));
  auto [mean, variance] = rows.findMoments();
  Tensor inverse = invertDeviation(builder, node, variance, mean.type);
  SmallVector<Access> inputs{access(x), rows.at(mean), rows.at(inverse),
                             accessBroadcast(builder, node[1], x.shape)};
  if (bias)
    inputs.push_back(accessBroadcast(builder, *bias, x.shape));
  node.outputs.push_back(normalize(builder, inputs));

  constexpr int64_t kBFloat16 = 16;
  Type stashed = node.getInt("stash_type", 1) == kBFloat16
                     ? Type(builder.ir.getBF16Type())
                     : builder.ir.getF32Type();
  Exprs shape = mean.shape;
  shape.resize(x.getRank(), 1);
  for (const Tensor &statistic : {mean, inverse})
    node.outputs.push_back(
        reshape(builder, convert(builder, statistic, stashed), shape));
  return success();
}

LogicalResult lowerRMSNormalization(Builder &builder, Node &node) {
  const Tensor &x = node[0], &scale = node[1];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), x.getRank());
  if (failed(axis) ||
      failed(requireBroadcastsTo(builder, scale, x.shape, "scale")))
    return failure();
  Rows rows(builder, x, loopRange(0, *axis));
  Tensor squares = rows.average(
      access(x), [](Body &in) { return in[0].widen() * in[0].widen(); });
  Tensor inverse = invertDeviation(builder, node, squares, squares.type);
  return node.yield(generate(
      builder, x.shape, scale.type,
      {access(x), rows.at(inverse), accessBroadcast(builder, scale, x.shape)},
      [&](Body &in) {
        return in[0].widen() * in[1] * in[2].to(squares.type);
      }));
}

/// Every input after the first must have one element for each channel.
LogicalResult checkPerChannel(Builder &builder, const Node &node) {
  if (failed(checkRank(builder, node[0], "X", 2, kMaxRank)))
    return failure();
  for (unsigned i = 1; i < node.inputs.size(); ++i) {
    std::string what = "input " + std::to_string(i);
    if (failed(checkRank(builder, node[i], what, 1, 1)) ||
        failed(builder.sizes.requireEqual(node[i].shape[0], node[0].shape[1],
                                          "the length of " + what)))
      return failure();
  }
  return success();
}

LogicalResult lowerBatchNormalization(Builder &builder, Node &node) {
  if (failed(checkPerChannel(builder, node)))
    return failure();
  const Tensor &x = node[0];
  Rows rows(builder, x, {1});
  bool isTraining = node.getInt("training_mode", 0);
  auto [mean, variance] =
      isTraining ? rows.findMoments() : Moments{node[3], node[4]};
  Tensor inverse =
      invertDeviation(builder, node, variance, getWideType(x.type));
  node.outputs.push_back(
      normalize(builder, {access(x), rows.at(mean), rows.at(inverse),
                          rows.at(node[1]), rows.at(node[2])}));
  if (!isTraining)
    return success();
  double momentum = node.getFloat("momentum", 0.9F);
  for (const auto &[running, batch] :
       {std::pair(node[3], mean), std::pair(node[4], variance)})
    node.outputs.push_back(generate(
        builder, running.shape, running.type, {access(running), access(batch)},
        [&](Body &in) {
          return in[0].to(mean.type) * momentum + in[1] * (1 - momentum);
        }));
  // Before opset 14 there are also the statistics that training saves.
  node.outputs.append(
      {convert(builder, mean, x.type), convert(builder, inverse, x.type)});
  return success();
}

/// Normalises over all dimensions after the second.
Tensor normalizeInstances(Builder &builder, const Node &node, const Tensor &x,
                          const Access &scale, const Access &bias) {
  Rows rows(builder, x, {0, 1});
  auto [mean, variance] = rows.findMoments();
  Tensor inverse = invertDeviation(builder, node, variance, mean.type);
  return normalize(builder,
                   {access(x), rows.at(mean), rows.at(inverse), scale, bias});
}

LogicalResult lowerInstanceNormalization(Builder &builder, Node &node) {
  if (failed(checkPerChannel(builder, node)))
    return failure();
  return node.yield(normalizeInstances(builder, node, node[0],
                                       access(node[1], 1), access(node[2], 1)));
}

LogicalResult lowerGroupNormalization(Builder &builder, Node &node) {
  if (failed(checkPerChannel(builder, node)))
    return failure();
  const Tensor &x = node[0];
  int64_t groups = node.getInt("num_groups", 0);
  if (groups < 1)
    return builder.error() << "num_groups is " << groups
                           << "; expected at least 1";
  FailureOr<Expr> each = builder.sizes.divide(x.shape[1], groups, "channels");
  if (failed(each))
    return failure();
  Exprs grouped = x.shape;
  grouped[1] = *each;
  grouped.insert(grouped.begin() + 1, groups);
  auto perChannel = [&](const Tensor &tensor) {
    return access(reshape(builder, tensor, {groups, *each}), {1, 2});
  };
  Tensor input = reshape(builder, x, grouped);
  Access scale = perChannel(node[1]), bias = perChannel(node[2]);
  return node.yield(reshape(
      builder, normalizeInstances(builder, node, input, scale, bias), x.shape));
}

LogicalResult lowerLpNormalization(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), x.getRank());
  if (failed(axis))
    return failure();
  int64_t p = node.getInt("p", 2);
  if (p != 1 && p != 2)
    return builder.error() << "p is " << p << "; expected 1 or 2";
  Rows rows(builder, x, allBut(*axis, x.getRank()));
  Tensor norms =
      computeNorm(builder, static_cast<double>(p), getWideType(x.type),
                  [&](Combiner combiner, Formula term, const Tensor *units) {
                    SmallVector<Access> inputs = {access(x)};
                    if (units)
                      inputs.push_back(rows.at(*units));
                    return rows.fold(combiner, inputs, term);
                  });
  return node.yield(generate(
      builder, x.shape, x.type, {access(x), rows.at(norms)}, [](Body &in) {
        return in[1].equals(0).select(in[1], in[0].widen() / in[1]);
      }));
}

/// ONNX's function body subtracts the squared mean from the mean square, which
/// cancels where the mean is large.
LogicalResult lowerMeanVarianceNormalization(Builder &builder, Node &node) {
  constexpr float kEpsilon = 1e-9F;
  const Tensor &x = node[0];
  std::vector<int64_t> listed = node.getInts("axes", {0, 2, 3});
  FailureOr<Axes> axes =
      Axes::resolve(builder, Exprs(listed.begin(), listed.end()), x.getRank());
  if (failed(axes))
    return failure();
  Loops kept = loopRange(0, x.getRank());
  llvm::erase_if(kept, [&](unsigned axis) {
    return listed.empty() || axes->contains(axis) == 1;
  });
  Rows rows(builder, x, kept);
  auto [mean, variance] = rows.findMoments();
  Tensor deviation = generate(
      builder, variance.shape, variance.type, access(variance),
      [&](Body &in) { return in[0].apply<math::SqrtOp>() + kEpsilon; });
  return node.yield(generate(
      builder, x.shape, x.type, {access(x), rows.at(mean), rows.at(deviation)},
      [](Body &in) { return (in[0].widen() - in[1]) / in[2]; }));
}

} // namespace

void addNormalizations(LoweringTable &table) {
  table["BatchNormalization"] = lowerBatchNormalization;
  table["GroupNormalization"] = lowerGroupNormalization;
  table["InstanceNormalization"] = lowerInstanceNormalization;
  table["LayerNormalization"] = lowerLayerNormalization;
  table["LogSoftmax"] = lowerSoftmax<true>;
  table["LpNormalization"] = lowerLpNormalization;
  table["MeanVarianceNormalization"] = lowerMeanVarianceNormalization;
  table["RMSNormalization"] = lowerRMSNormalization;
  table["Softmax"] = lowerSoftmax<false>;
}

} // namespace tercet::frontend
