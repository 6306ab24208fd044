// The operators that ONNX Runtime's quantisers write. Most stand for one of
// ONNX's own, between a dequantisation of its inputs and a quantisation of its
// result.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The node's inputs at those three places.
FailureOr<Tensor> toReal(Builder &builder, const Node &node, unsigned elements,
                         unsigned scale, unsigned zeroPoint) {
  if (!node.find(scale) || !node[scale].type.isF32() ||
      !node[elements].type.isInteger(8))
    return builder.error() << "input " << elements
                           << " must be 8-bit integers, with a float scale";
  Tensors inputs = {node[elements], node[scale]};
  if (node.find(zeroPoint))
    inputs.push_back(node[zeroPoint]);
  return lowerAs(builder, "DequantizeLinear", inputs);
}

/// The zero point follows the scale.
LogicalResult yieldQuantized(Builder &builder, Node &node,
                             const FailureOr<Tensor> &real, unsigned scale,
                             Type type) {
  if (failed(real))
    return failure();
  Tensors inputs = {*real, node[scale]};
  if (node.find(scale + 1))
    inputs.push_back(node[scale + 1]);
  return node.yield(lowerAs(builder, "QuantizeLinear", inputs,
                            {{"output_dtype", int64_t{getDataType(type)}}}));
}

/// Runs an operator of that opset with the node's attributes. With
/// `channels_last`, its first input and its result are laid out so.
FailureOr<Tensor> apply(Builder &builder, const Node &node, StringRef name,
                        decltype(Node::inputs) inputs, int opset = INT_MAX) {
  Node plain{.inputs = std::move(inputs),
             .attributes = node.attributes,
             .wantedOutputs = {true},
             .version = opset};
  bool isLast = node.getInt("channels_last", 0) && plain[0].getRank() > 2;
  Loops there = loopRange(0, plain[0].getRank()), back = there;
  if (isLast) {
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
    plain.inputs[0] = transpose(builder, plain[0], there);
  }
  if (failed(findLowering(name, opset)(builder, plain)))
    return failure();
  return isLast ? transpose(builder, plain.outputs[0], back) : plain.outputs[0];
}

/// Its inputs are `plain` others, then `quantized` with a scale and a zero
/// point each, and then those two for the result.
Lowering wrap(StringRef name, unsigned quantized, unsigned plain = 0,
              int opset = INT_MAX) {
  return [=](Builder &builder, Node &node) {
    decltype(Node::inputs) inputs(node.inputs.begin(),
                                  node.inputs.begin() + plain);
    unsigned next = plain;
    for (; next < plain + 3 * quantized; next += 3) {
      FailureOr<Tensor> real = toReal(builder, node, next, next + 1, next + 2);
      if (failed(real))
        return failure();
      inputs.emplace_back(*real);
    }
    return yieldQuantized(builder, node,
                          apply(builder, node, name, inputs, opset), next,
                          node[plain].type);
  };
}

LogicalResult lowerSoftmax(Builder &builder, Node &node) {
  node.attributes.try_emplace("axis", int64_t{-1});
  return wrap("Softmax", 1, 0, node.getInt("opset", 0) < 13 ? 11 : 13)(builder,
                                                                       node);
}

LogicalResult lowerConcat(Builder &builder, Node &node) {
  decltype(Node::inputs) parts;
  for (unsigned next = 2; next < node.inputs.size(); next += 3) {
    FailureOr<Tensor> real = toReal(builder, node, next, next + 1, next + 2);
    if (failed(real))
      return failure();
    parts.emplace_back(*real);
  }
  return yieldQuantized(builder, node, apply(builder, node, "Concat", parts), 0,
                        node[1].type);
}

LogicalResult lowerConv(Builder &builder, Node &node) {
  return node.yield(apply(builder, node, "QLinearConv", node.inputs));
}

LogicalResult lowerGemm(Builder &builder, Node &node) {
  enum Input : uint8_t {
    kA,
    kScaleOfA,
    kZeroOfA,
    kB,
    kScaleOfB,
    kZeroOfB,
    kBias,
    kScale,
    kZero
  };
  if (failed(checkRank(builder, node[kA], "A", 2, 2)) ||
      failed(checkRank(builder, node[kB], "B", 2, 2)))
    return failure();
  if (!node.find(kScale) != !node.find(kZero))
    return builder.error() << "y_scale and y_zero_point go together";
  auto orient = [&](Input input, StringRef flag) {
    return node.getInt(flag, 0) ? transpose(builder, node[input], {1, 0})
                                : node[input];
  };
  FailureOr<Tensor> sums = lowerAs(builder, "MatMulInteger",
                                   {orient(kA, "transA"), orient(kB, "transB"),
                                    node[kZeroOfA], node[kZeroOfB]});
  if (succeeded(sums) && node.find(kBias))
    sums = lowerAs(builder, "Add", {*sums, node[kBias]});
  if (failed(sums))
    return failure();
  Tensors inputs = {*sums, node[kScaleOfA], node[kScaleOfB]};
  Type f32 = builder.ir.getF32Type(),
       type = node.find(kZero) ? node[kZero].type : f32;
  if (node.find(kZero))
    inputs.append({node[kScale], node[kZero]});
  return node.yield(map(builder, inputs, type, [&](Body &in) {
    Scalar factor = in[1] * node.getFloat("alpha", 1) * in[2];
    return type == f32
               ? in[0].to(f32) * factor
               : quantize(in[0].to(f32) * (factor / in[3]), &in[4], type);
  }));
}

LogicalResult lowerEmbedNormalization(Builder &builder, Node &node) {
  constexpr unsigned kFirst = 2, kCount = 5, kPlain = 8;
  Node given = node;
  node.inputs.resize(kPlain);
  for (unsigned i = 0; i < kCount; ++i) {
    if (!given.find(kFirst + i))
      continue;
    FailureOr<Tensor> real =
        toReal(builder, given, kFirst + i, kPlain + i, kPlain + kCount + i);
    if (failed(real))
      return failure();
    node.inputs[kFirst + i] = *real;
  }
  return getLowerings().at("com.microsoft.EmbedLayerNormalization")(builder,
                                                                    node);
}

LogicalResult lowerLstm(Builder &builder, Node &node) {
  constexpr unsigned kPlain = 8;
  for (unsigned input : {1, 2}) {
    // It is [direction, input, gate], with parameters for each direction or
    // gate.
    if (failed(checkRank(builder, node[input], "a weight", 3, 3)))
      return failure();
    Tensor weight = transpose(builder, node[input], {0, 2, 1});
    SmallVector<Access> parameters;
    for (unsigned which : {0, 1}) {
      const Tensor &parameter = node[kPlain + 2 * (input - 1) + which];
      if (failed(
              checkRank(builder, parameter, "a scale or a zero point", 1, 2)) ||
          failed(requireShape(
              builder, parameter,
              ArrayRef(weight.shape).take_front(parameter.getRank()),
              "a scale or a zero point")))
        return failure();
      parameters.push_back(access(parameter));
    }
    node.inputs[input] =
        dequantize(builder, weight, parameters, builder.ir.getF32Type());
  }
  node.inputs.resize(kPlain);
  node.attributes[kRoundsActivations] = int64_t{1};
  return getLowerings().at("LSTM")(builder, node);
}

} // namespace

void addVendorQuantized(LoweringTable &table) {
  auto add = [&](StringRef name, Lowering lowering) {
    table[("com.microsoft." + name).str()] = std::move(lowering);
  };
  add("DequantizeLinear", table.lookup("DequantizeLinear"));
  add("DynamicQuantizeLSTM", lowerLstm);
  add("QEmbedLayerNormalization", lowerEmbedNormalization);
  add("QGemm", lowerGemm);
  add("QLinearAdd", wrap("Add", 2));
  add("QLinearAveragePool", wrap("AveragePool", 1));
  add("QLinearConcat", lowerConcat);
  add("QLinearConv", lowerConv);
  add("QLinearGlobalAveragePool", wrap("GlobalAveragePool", 1));
  add("QLinearLeakyRelu", wrap("LeakyRelu", 1));
  add("QLinearMul", wrap("Mul", 2));
  add("QLinearReduceMean", wrap("ReduceMean", 1, 0, /*opset=*/13));
  add("QLinearSigmoid", wrap("Sigmoid", 1));
  add("QLinearSoftmax", lowerSoftmax);
  add("QLinearWhere", wrap("Where", 2, 1));
  add("QuantizeLinear", table.lookup("QuantizeLinear"));
}

} // namespace tercet::frontend
