// The versions of operators that mean something else than today's, or take
// their arguments in another way. Each restates its node in today's terms.
// Versions that only lack a type or an attribute need nothing here.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include <cfloat>

using namespace mlir;

namespace tercet::frontend {
namespace {

/// `today` lowers the newest version of the operator.
using Adapter = LogicalResult (*)(Builder &, Node &, const Lowering &today);

Tensor makeFloats(Builder &builder, ArrayRef<Expr> shape, Type type,
                  ArrayRef<float> values) {
  auto elements = llvm::map_to_vector(values, [&](float value) -> Attribute {
    return builder.ir.getFloatAttr(type, value);
  });
  return Tensor::ofConstant(
      DenseElementsAttr::get(builder.getType(shape, type), elements), type);
}

/// Appends each of these attributes of one or more integers as an input.
void moveToInputs(Builder &builder, Node &node, ArrayRef<StringRef> names) {
  for (StringRef name : names) {
    std::vector<int64_t> values = node.getInts(name);
    if (const auto *one = node.findAttribute<int64_t>(name))
      values = {*one};
    std::optional<Tensor> &input = node.inputs.emplace_back();
    if (node.attributes.contains(name))
      input = Tensor::ofElements(builder.ir.getI64Type(), {std::ssize(values)},
                                 Exprs(values.begin(), values.end()));
  }
}

LogicalResult adaptAxes(Builder &builder, Node &node, const Lowering &today) {
  moveToInputs(builder, node, {"axes"});
  return today(builder, node);
}

LogicalResult adaptSlice(Builder &builder, Node &node, const Lowering &today) {
  moveToInputs(builder, node, {"starts", "ends", "axes"});
  return today(builder, node);
}

LogicalResult adaptSplit(Builder &builder, Node &node, const Lowering &today) {
  if (node.find(1))
    return builder.error() << "a split that is an input of floats is not "
                              "supported; give it as an attribute";
  node.inputs.resize(1);
  moveToInputs(builder, node, {"split"});
  return today(builder, node);
}

LogicalResult adaptTopK(Builder &builder, Node &node, const Lowering &today) {
  moveToInputs(builder, node, {"k"});
  return today(builder, node);
}

LogicalResult adaptReshape(Builder &builder, Node &node,
                           const Lowering &today) {
  node.attributes.try_emplace("shape", std::vector<int64_t>());
  moveToInputs(builder, node, {"shape"});
  return today(builder, node);
}

LogicalResult adaptPad(Builder &builder, Node &node, const Lowering &today) {
  moveToInputs(builder, node, {node.version < 2 ? "paddings" : "pads"});
  node.inputs.emplace_back(
      makeFloats(builder, {}, node[0].type, node.getFloat("value", 0)));
  return today(builder, node);
}

LogicalResult adaptClip(Builder &builder, Node &node, const Lowering &today) {
  for (float bound :
       {node.getFloat("min", -FLT_MAX), node.getFloat("max", FLT_MAX)})
    node.inputs.emplace_back(makeFloats(builder, {}, node[0].type, bound));
  return today(builder, node);
}

LogicalResult adaptConcat(Builder &builder, Node &node, const Lowering &today) {
  node.attributes.try_emplace("axis", int64_t{1});
  return today(builder, node);
}

/// The mask has the input's type.
LogicalResult adaptDropout(Builder &builder, Node &node,
                           const Lowering &today) {
  if (failed(today(builder, node)))
    return failure();
  node.outputs[1] = convert(builder, node.outputs[1], node[0].type);
  return success();
}

/// Works on all the dimensions from `axis` on, as if they were one.
LogicalResult adaptSoftmax(Builder &builder, Node &node,
                           const Lowering &today) {
  Tensor x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 1), x.getRank());
  if (failed(axis))
    return failure();
  Exprs merged(ArrayRef(x.shape).take_front(*axis));
  merged.push_back(symbolic::product(ArrayRef(x.shape).drop_front(*axis)));
  node.inputs = {reshape(builder, x, merged)};
  node.attributes.clear();
  if (failed(today(builder, node)))
    return failure();
  node.outputs[0] = reshape(builder, node.outputs[0], x.shape);
  return success();
}

/// Upsample and the first Resize put the corners of the first pixels together.
LogicalResult adaptResize(Builder &builder, Node &node, const Lowering &today) {
  std::vector<float> scales = {1, 1, node.getFloat("height_scale", 1),
                               node.getFloat("width_scale", 1)};
  if (const auto *given = node.findAttribute<std::vector<float>>("scales"))
    scales = *given;
  node.inputs = {node[0], std::nullopt,
                 node.find(1) ? node[1]
                              : makeFloats(builder, Expr(std::ssize(scales)),
                                           builder.ir.getF32Type(), scales)};
  if (node.getString("mode", "") == "bilinear")
    node.attributes["mode"] = "linear";
  node.attributes["coordinate_transformation_mode"] = "asymmetric";
  return today(builder, node);
}

/// The second input broadcasts from `axis` on, and a slope along the channels.
LogicalResult adaptBroadcast(Builder &builder, Node &node,
                             const Lowering &today) {
  int64_t spare = int64_t{node[0].getRank()} - node[1].getRank();
  int64_t axis = node.getInt("axis", spare);
  if (spare > 0 && (axis < 0 || axis > spare))
    return builder.error() << "axis is " << axis << "; expected 0 to " << spare;
  Exprs shape = node[1].shape;
  shape.append(spare > 0 ? spare - axis : 0, 1);
  node.inputs[1] = reshape(builder, node[1], shape);
  return today(builder, node);
}

LogicalResult adaptPRelu(Builder &builder, Node &node, const Lowering &today) {
  if (node[1].getRank() == 1)
    node.attributes["axis"] = int64_t{1};
  return adaptBroadcast(builder, node, today);
}

/// A node trains if it has outputs for the statistics. Without `spatial`, each
/// element of a sample is a channel.
LogicalResult adaptBatchNormalization(Builder &builder, Node &node,
                                      const Lowering &today) {
  Tensor x = node[0];
  Exprs statistic = node[1].shape;
  node.attributes["training_mode"] =
      int64_t{llvm::count(node.wantedOutputs, true) > 1};
  if (node.getInt("spatial", 1) || statistic.size() == 1 || x.getRank() < 2)
    return today(builder, node);
  Expr channels = symbolic::product(ArrayRef(x.shape).drop_front());
  for (unsigned input = 1; input < node.inputs.size(); ++input) {
    if (failed(requireShape(builder, node[input],
                            ArrayRef(x.shape).drop_front(),
                            "input " + std::to_string(input))))
      return failure();
    node.inputs[input] = reshape(builder, node[input], channels);
  }
  node.inputs[0] = reshape(builder, x, {x.shape[0], channels});
  if (failed(today(builder, node)))
    return failure();
  for (auto [index, output] : llvm::enumerate(node.outputs))
    output = reshape(builder, output, index == 0 ? x.shape : statistic);
  return success();
}

/// The scale and the bias have an element for each group.
LogicalResult adaptGroupNormalization(Builder &builder, Node &node,
                                      const Lowering &today) {
  int64_t groups = node.getInt("num_groups", 0);
  if (groups < 1 || node[0].getRank() < 2)
    return today(builder, node);
  Expr each = floorDiv(node[0].shape[1], groups);
  for (unsigned input : {1, 2}) {
    if (failed(requireShape(builder, node[input], Expr(groups),
                            input == 1 ? "scale" : "bias")))
      return failure();
    Tensor column = reshape(builder, node[input], {groups, 1});
    node.inputs[input] = reshape(
        builder, expand(builder, column, {groups, each}), each * groups);
  }
  return today(builder, node);
}

LogicalResult adaptScan(Builder &builder, Node &node, const Lowering &) {
  return lowerBatchedScan(builder, node);
}

LogicalResult adaptNothing(Builder &builder, Node &node,
                           const Lowering &today) {
  return today(builder, node);
}

struct OldVersion {
  /// Separated by spaces.
  StringRef operators;
  /// The first opset that it does not cover.
  int end;
  /// Null for a version that is not supported.
  Adapter adapter;
  /// The operator that has taken its place, if one has.
  StringRef successor = {};
};

constexpr OldVersion kOldVersions[] = {
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", 7, adaptBroadcast},
    {"BatchNormalization", 14, adaptBatchNormalization},
    {"Cast Tile", 6, nullptr},
    {"Clip", 11, adaptClip},
    {"Concat", 4, adaptConcat},
    {"Dropout", 10, adaptDropout},
    {"GlobalLpPool LpPool", 2, nullptr},
    {"GroupNormalization", 21, adaptGroupNormalization},
    {"Hardmax LogSoftmax Softmax", 13, adaptSoftmax},
    {"PRelu", 7, adaptPRelu},
    {"Pad", 11, adaptPad},
    {"Reshape", 5, adaptReshape},
    {"Resize", 11, adaptResize},
    {"Scan", 9, adaptScan},
    {"Scatter", 11, adaptNothing, "ScatterElements"},
    {"Slice", 10, adaptSlice},
    {"Split", 13, adaptSplit},
    {"Squeeze Unsqueeze", 13, adaptAxes},
    {"TopK", 10, adaptTopK},
    {"Upsample", 10, adaptResize, "Resize"},
};

} // namespace

Lowering findLowering(StringRef name, int opset) {
  for (const OldVersion &old : kOldVersions) {
    if (opset >= old.end ||
        !llvm::is_contained(llvm::split(old.operators, ' '), name))
      continue;
    if (!old.adapter)
      return nullptr;
    const Lowering &today =
        getLowerings().at(old.successor.empty() ? name : old.successor);
    return [&](Builder &builder, Node &node) {
      return old.adapter(builder, node, today);
    };
  }
  return getLowerings().lookup(name);
}

} // namespace tercet::frontend
