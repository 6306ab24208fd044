// RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and each
// step then multiplies only its state. 16-bit floats are carried in f32.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Repeat.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t {
  kX,
  kW,
  kR,
  kBias,
  kLengths,
  kHidden,
  kCell,
  kPeepholes
};

struct Activation {
  StringRef name;
  /// How many of alpha and beta it takes, and their defaults.
  size_t parameters = 0;
  std::array<float, 2> values = {};
};

constexpr std::array<Activation, 11> kActivations = {{
    {"Affine", 2, {1, 0}},
    {"Elu", 1, {1}},
    {"HardSigmoid", 2, {0.2F, 0.5F}},
    {"LeakyRelu", 1, {0.01F}},
    {"Relu"},
    {"ScaledTanh", 2, {1, 1}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1, {1}},
}};

FailureOr<SmallVector<Activation>> readActivations(Builder &builder,
                                                   const Node &node,
                                                   ArrayRef<StringRef> usual,
                                                   int64_t directions) {
  SmallVector<StringRef> names;
  for (int64_t direction = 0; direction < directions; ++direction)
    llvm::append_range(names, usual);
  if (auto *given =
          node.findAttribute<std::vector<std::string>>("activations")) {
    // RNN's default has two, whatever the direction.
    if (given->size() != names.size() && given->size() != 2 * usual.size())
      return builder.error() << "activations has " << given->size()
                             << " entries; expected " << names.size();
    std::copy_n(given->begin(), names.size(), names.begin());
  }
  std::array<ArrayRef<float>, 2> unused;
  for (auto [list, name] : llvm::zip_equal(
           unused, std::array{"activation_alpha", "activation_beta"}))
    if (auto *given = node.findAttribute<std::vector<float>>(name))
      list = *given;
  SmallVector<Activation> activations;
  for (StringRef name : names) {
    const auto *known = llvm::find_if(kActivations, [&](const auto &each) {
      return each.name.equals_insensitive(name);
    });
    if (known == kActivations.end())
      return builder.error()
             << "the activation " << quote(name) << " is unknown";
    Activation &activation = activations.emplace_back(*known);
    for (size_t i = 0; i < activation.parameters; ++i)
      if (!unused[i].empty())
        activation.values[i] = unused[i].consume_front();
  }
  return activations;
}

/// One direction of a layer. A step's tensors are [batch, some gates].
struct Cell {
  /// Of the inputs that have a direction, this one's part, or zeros.
  Tensor get(Input input, ArrayRef<Expr> shape, unsigned axis = 0) const {
    if (!node.find(input))
      return builder.createFilled(shape, Scalar::constant(builder.ir, type, 0));
    return pick(builder, node[input], axis, direction);
  }

  /// Gates are side by side in the last dimension of all but the weights.
  Tensor getGates(const Tensor &tensor, int64_t first, int64_t count = 1,
                  std::optional<unsigned> axis = std::nullopt) const {
    Slice slice(tensor);
    unsigned along = axis.value_or(tensor.getRank() - 1);
    slice.starts[along] = hidden * first;
    slice.sizes[along] = hidden * count;
    return extractSlice(builder, tensor, slice);
  }

  /// The inputs broadcast to the first.
  Tensor compute(ArrayRef<Tensor> inputs, Formula formula) const {
    unsigned rank = inputs[0].getRank();
    SmallVector<Access> accesses;
    for (const Tensor &input : inputs)
      accesses.push_back(access(convert(builder, input, type),
                                loopRange(rank - input.getRank(), rank)));
    return generate(builder, inputs[0].shape, type, accesses, formula);
  }

  Tensor add(const Tensor &x, const Tensor &y) const {
    return compute({x, y}, [](Body &in) { return in[0] + in[1]; });
  }

  /// To 8 bits, with one scale and zero point for the whole tensor.
  Tensor round(const Tensor &x) const {
    Node rounded{.inputs = {x}, .wantedOutputs = {true, true, true}};
    (void)getLowerings().at("DynamicQuantizeLinear")(builder, rounded);
    return lowerUnchecked(builder, "DequantizeLinear", rounded.outputs);
  }

  /// `x` times the transpose of `weight`, plus `bias`.
  Tensor project(Tensor x, const Tensor &weight, const Tensor &bias) const {
    if (node.getInt(kRoundsActivations, 0))
      x = round(x);
    unsigned rank = x.getRank();
    Exprs extents = x.shape;
    extents.insert(extents.end() - 1, weight.shape[0]);
    Loops loops = loopRange(0, rank);
    loops.back() = rank;
    return add(reduce(builder, extents, loopRange(0, rank), Combiner::Sum, type,
                      {access(x, loops), access(weight, {rank - 1, rank})},
                      [](Body &in) { return in[0].widen() * in[1].widen(); }),
               bias);
  }

  Tensor activate(size_t which, Tensor x, bool clips = true) const {
    auto [name, _, values] = activations[which];
    auto [alpha, beta] = values;
    if (const float *limit = node.findAttribute<float>("clip"); limit && clips)
      x = compute(x, [&](Body &in) { return in[0].max(-*limit).min(*limit); });
    if (name == "Affine")
      return compute(x, [&](Body &in) { return in[0] * alpha + beta; });
    if (name == "ScaledTanh")
      return compute(x, [&](Body &in) {
        return (in[0] * beta).apply<math::TanhOp>() * alpha;
      });
    return lowerUnchecked(builder, name, x, {{"alpha", alpha}, {"beta", beta}});
  }

  Builder &builder;
  const Node &node;
  int64_t direction;
  Type type;
  Expr hidden;
  ArrayRef<Activation> activations;
  /// R, and its half of the bias.
  Tensor weight, bias;
};

/// `x` is the step's input, already projected.
using Rule = Tensors (*)(const Cell &cell, const Tensor &x,
                         const Tensors &state);

Tensors stepRnn(const Cell &cell, const Tensor &x, const Tensors &state) {
  return {cell.activate(
      0, cell.add(x, cell.project(state[0], cell.weight, cell.bias)))};
}

Tensors stepGru(const Cell &cell, const Tensor &x, const Tensors &state) {
  const Tensor &h = state[0];
  auto project = [&](const Tensor &input, int64_t first, int64_t count) {
    return cell.project(input, cell.getGates(cell.weight, first, count, 0),
                        cell.getGates(cell.bias, first, count));
  };
  bool resetsLate = cell.node.getInt("linear_before_reset", 0);
  Tensor recurrent = project(h, 0, resetsLate ? 3 : 2);
  auto open = [&](int64_t gate) {
    return cell.activate(
        0, cell.add(cell.getGates(x, gate), cell.getGates(recurrent, gate)));
  };
  Tensor reset =
      cell.compute({open(1), resetsLate ? cell.getGates(recurrent, 2) : h},
                   [](Body &in) { return in[0] * in[1]; });
  Tensor fresh =
      cell.activate(1, cell.add(cell.getGates(x, 2),
                                resetsLate ? reset : project(reset, 2, 1)));
  return {cell.compute({open(0), fresh, h}, [](Body &in) {
    return (in[0].like(1) - in[0]) * in[1] + in[0] * in[2];
  })};
}

Tensors stepLstm(const Cell &cell, const Tensor &x, const Tensors &state) {
  enum Gate : uint8_t { kIn, kOut, kForget, kFresh };
  Tensor gates = cell.add(x, cell.project(state[0], cell.weight, cell.bias));
  auto open = [&](Gate gate, const Tensor &memory) {
    Tensor sum = cell.getGates(gates, gate);
    if (cell.node.find(kPeepholes))
      sum = cell.compute(
          {sum, memory, cell.getGates(cell.get(kPeepholes, {}), gate)},
          [](Body &in) { return in[0] + in[1] * in[2]; });
    return cell.activate(0, sum);
  };
  Tensor input = open(kIn, state[1]);
  Tensor forget =
      cell.node.getInt("input_forget", 0)
          ? cell.compute(input, [](Body &in) { return in[0].like(1) - in[0]; })
          : open(kForget, state[1]);
  Tensor memory = cell.compute(
      {forget, state[1], input, cell.activate(1, cell.getGates(gates, kFresh))},
      [](Body &in) { return in[0] * in[1] + in[2] * in[3]; });
  return {cell.compute(
              {open(kOut, memory), cell.activate(2, memory, /*clips=*/false)},
              [](Body &in) { return in[0] * in[1]; }),
          memory};
}

struct Kind {
  Rule rule;
  int64_t gates;
  size_t states;
  SmallVector<StringRef> activations;
};

/// `isBatchFirst` is also the axis of time in X, and of direction in a state.
LogicalResult checkShapes(Builder &builder, const Node &node, const Kind &kind,
                          int64_t directions, bool isBatchFirst) {
  if (failed(checkRank(builder, node[kX], "X", 3, 3)) ||
      failed(checkRank(builder, node[kR], "R", 3, 3)))
    return failure();
  Expr batch = node[kX].shape[!isBatchFirst], hidden = node[kR].shape[2];
  if (const auto *stated = node.findAttribute<int64_t>("hidden_size");
      stated &&
      failed(builder.sizes.requireEqual(hidden, *stated, "the last size of R")))
    return failure();
  Exprs state = {directions, batch, hidden};
  if (isBatchFirst)
    std::swap(state[0], state[1]);
  Expr gates = hidden * kind.gates;
  const std::tuple<Input, Exprs, StringRef> expected[] = {
      {kW, {directions, gates, node[kX].shape[2]}, "W"},
      {kR, {directions, gates, hidden}, "R"},
      {kBias, {directions, gates * 2}, "B"},
      {kLengths, {batch}, "sequence_lens"},
      {kHidden, state, "initial_h"},
      {kCell, state, "initial_c"},
      {kPeepholes, {directions, hidden * 3}, "P"}};
  for (const auto &[input, shape, name] : expected)
    if (node.find(input) &&
        failed(requireShape(builder, node[input], shape, name)))
      return failure();
  return success();
}

/// Gives the hidden states as [time, batch, hidden], and then the last state.
FailureOr<Tensors> runDirection(Cell cell, const Kind &kind, bool isBackward,
                                bool isBatchFirst) {
  Builder &builder = cell.builder;
  const Node &node = cell.node;
  Expr length = node[kX].shape[isBatchFirst];
  Exprs shape = {node[kX].shape[!isBatchFirst], cell.hidden};
  Tensor biases = cell.get(kBias, cell.hidden * kind.gates * 2);
  cell.weight = cell.get(kR, {});
  cell.bias = cell.getGates(biases, kind.gates, kind.gates);
  Tensor inputs = cell.project(node[kX], cell.get(kW, {}),
                               cell.getGates(biases, 0, kind.gates));
  Turn start;
  static constexpr Input kStates[] = {kHidden, kCell};
  for (Input input : ArrayRef(kStates).take_front(kind.states))
    start.state.push_back(
        convert(builder, cell.get(input, shape, isBatchFirst), cell.type));

  FailureOr<Turn> end = repeat(
      builder, length, start, [&](const Expr &iteration, const Tensors &state) {
        Expr time = isBackward ? length - 1 - iteration : iteration;
        Tensors next =
            kind.rule(cell, pick(builder, inputs, isBatchFirst, time), state);
        // Past the end of its sequence, a row keeps its state and gives zeros.
        auto choose = [&](const Tensor &within, const Tensor *past) {
          if (!node.find(kLengths))
            return within;
          return generate(builder, shape, cell.type,
                          {access(node[kLengths], 0U), access(within),
                           access(past ? *past : within)},
                          [&](Body &in) {
                            Scalar own = in.checkIndex(in[0], length + 1,
                                                       /*wraps=*/false);
                            return (in.size(time) < own)
                                .select(in[1], past ? in[2] : in[2].like(0));
                          });
        };
        Turn turn;
        for (auto [after, before] : llvm::zip_equal(next, state))
          turn.state.push_back(choose(after, &before));
        if (node.wantsOutput(0))
          turn.stacked.push_back(choose(next[0], nullptr));
        return turn;
      });
  if (failed(end))
    return failure();
  Tensors results(1);
  if (node.wantsOutput(0))
    results[0] =
        isBackward ? reverse(builder, end->stacked[0], 0) : end->stacked[0];
  results.append(end->state);
  return results;
}

LogicalResult lowerRecurrence(const Kind &kind, Builder &builder, Node &node) {
  FailureOr<StringRef> way = getChoice(builder, node, "direction",
                                       {"forward", "reverse", "bidirectional"});
  if (failed(way))
    return failure();
  int64_t directions = *way == "bidirectional" ? 2 : 1;
  bool isBatchFirst = node.getInt("layout", 0);
  auto activations =
      readActivations(builder, node, kind.activations, directions);
  if (failed(activations) ||
      failed(checkShapes(builder, node, kind, directions, isBatchFirst)))
    return failure();

  SmallVector<Tensors, 2> results;
  size_t each = kind.activations.size();
  for (int64_t direction = 0; direction < directions; ++direction) {
    FailureOr<Tensors> own =
        runDirection({builder, node, direction, getWideType(node[kX].type),
                      node[kR].shape[2],
                      ArrayRef(*activations).slice(direction * each, each)},
                     kind, direction == 1 || *way == "reverse", isBatchFirst);
    if (failed(own))
      return failure();
    results.push_back(*own);
  }
  for (size_t output = 0; output <= kind.states; ++output) {
    if (!node.wantsOutput(output)) {
      node.outputs.emplace_back();
      continue;
    }
    int64_t axis = (output == 0) + isBatchFirst;
    Tensors parts;
    for (const Tensors &own : results) {
      Tensor part = convert(builder, own[output], node[kX].type);
      if (output == 0 && isBatchFirst)
        part = transpose(builder, part, {1, 0, 2});
      Exprs shape = part.shape;
      shape.insert(shape.begin() + axis, 1);
      parts.push_back(reshape(builder, part, shape));
    }
    node.outputs.push_back(
        lowerUnchecked(builder, "Concat", parts, {{"axis", axis}}));
  }
  return success();
}

} // namespace

void addRecurrences(LoweringTable &table) {
  table["GRU"] = std::bind_front(lowerRecurrence,
                                 Kind{stepGru, 3, 1, {"Sigmoid", "Tanh"}});
  table["LSTM"] = std::bind_front(
      lowerRecurrence, Kind{stepLstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
  table["RNN"] =
      std::bind_front(lowerRecurrence, Kind{stepRnn, 1, 1, {"Tanh"}});
}

} // namespace tercet::frontend
