// Loop and Scan.

#include "compiler/frontend/builder/Concatenate.h"
#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Repeat.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Runs the node's body, whose first `states` outputs are carried.
FailureOr<Turn> runBody(Builder &builder, const Node &node,
                        const Tensors &inputs, size_t states,
                        bool isUnrolled = false) {
  FailureOr<Tensors> outputs = (*node.findAttribute<Subgraph>("body"))(inputs);
  if (failed(outputs))
    return failure();
  if (outputs->size() < states)
    return builder.error() << "the body gives " << outputs->size()
                           << " outputs; expected at least " << states;
  for (auto [i, output] : llvm::enumerate(*outputs))
    if (output.isContainer() && (i >= states || !isUnrolled))
      return builder.error()
             << "output " << i << " of the body must be a tensor";
  return Turn{Tensors(ArrayRef(*outputs).take_front(states)),
              Tensors(ArrayRef(*outputs).drop_front(states))};
}

/// As `repeat`, for a state whose structure changes. It lowers each iteration.
FailureOr<Turn> unroll(Builder &builder, const Expr &count, const Turn &start,
                       Step step) {
  Turn turn = start;
  std::vector<Tensors> stacks;
  for (int64_t i = 0;; ++i) {
    Expr proceeds = builder.sizes.simplify(both(turn.proceeds, less(i, count)));
    if (proceeds == 0)
      break;
    if (proceeds != 1 || i == kMostMembers)
      return builder.error() << "a loop that carries a sequence or an optional "
                                "must end when compiling, within "
                             << kMostMembers << " iterations";
    if (!builder.iterations.empty() &&
        failed(builder.countRetry("loops that carry sequences")))
      return failure();
    builder.iterations.push_back(i);
    FailureOr<Turn> next = step(i, turn.state);
    builder.iterations.pop_back();
    if (failed(next))
      return failure();
    turn = *next;
    stacks.resize(turn.stacked.size());
    for (auto [stack, tensor] : llvm::zip_equal(stacks, turn.stacked)) {
      Exprs shape = tensor.shape;
      shape.insert(shape.begin(), 1);
      stack.push_back(reshape(builder, tensor, shape));
    }
  }
  for (auto [stack, tensor] : llvm::zip_equal(stacks, turn.stacked)) {
    FailureOr<Tensor> whole = concatenate(builder, stack, 0);
    if (failed(whole))
      return failure();
    tensor = *whole;
  }
  return turn;
}

LogicalResult lowerLoop(Builder &builder, Node &node) {
  bool stops = node.find(1);
  if (!node.find(0) && !stops)
    return builder.error()
           << "the loop has neither a trip count nor a condition";
  FailureOr<Expr> count = Expr(INT64_MAX), starts = Expr(1);
  if (node.find(0))
    count = builder.readInteger(node[0], "the trip count");
  if (stops)
    starts = builder.readInteger(node[1], "the condition");
  if (failed(count) || failed(starts))
    return failure();

  auto makeFlag = [&](const Expr &flag) {
    return Tensor::ofElements(builder.ir.getI1Type(), {}, {flag});
  };
  // A condition that cannot stop the loop is carried like any other value.
  Turn start{.proceeds = *starts};
  if (!stops)
    start.state.push_back(makeFlag(1));
  for (unsigned input = 2; input < node.inputs.size(); ++input)
    start.state.push_back(node[input]);
  bool isUnrolled =
      llvm::any_of(start.state, std::mem_fn(&Tensor::isContainer));
  FailureOr<Turn> end = (isUnrolled ? unroll : repeat)(
      builder, *count, start,
      [&](const Expr &iteration, const Tensors &state) -> FailureOr<Turn> {
        Tensors inputs = {
            Tensor::ofElements(builder.ir.getI64Type(), {}, {iteration})};
        if (stops)
          inputs.push_back(makeFlag(1));
        inputs.append(state);
        FailureOr<Turn> turn =
            runBody(builder, node, inputs, inputs.size() - 1, isUnrolled);
        if (failed(turn))
          return failure();
        if (!turn->state[0].type.isInteger(1))
          return builder.error() << "the body's first output must be a bool";
        FailureOr<Expr> flag =
            builder.readInteger(turn->state[0], "the body's condition");
        if (failed(flag))
          return failure();
        turn->state[0] = makeFlag(*flag);
        if (stops) {
          turn->proceeds = *flag;
          turn->state.erase(turn->state.begin());
        }
        return turn;
      });
  if (failed(end))
    return failure();
  llvm::append_range(node.outputs, llvm::drop_begin(end->state, stops ? 0 : 1));
  node.outputs.append(end->stacked);
  return success();
}

/// An attribute with an entry, by default 0, for each of `count` tensors.
FailureOr<std::vector<int64_t>> getEach(Builder &builder, const Node &node,
                                        StringRef name, size_t count) {
  std::vector<int64_t> entries =
      node.getInts(name, std::vector<int64_t>(count));
  if (entries.size() != count)
    return builder.error() << name << " has " << entries.size()
                           << " entries; expected " << count;
  return entries;
}

LogicalResult yieldScanOutputs(Builder &builder, Node &node,
                               const Tensors &stacks) {
  auto axes = getEach(builder, node, "scan_output_axes", stacks.size());
  auto backward =
      getEach(builder, node, "scan_output_directions", stacks.size());
  if (failed(axes) || failed(backward))
    return failure();
  for (auto [stack, given, isBackward] :
       llvm::zip_equal(stacks, *axes, *backward)) {
    FailureOr<unsigned> axis = resolveAxis(builder, given, stack.getRank());
    if (failed(axis))
      return failure();
    Loops order = loopRange(1, stack.getRank());
    order.insert(order.begin() + *axis, 0);
    node.outputs.push_back(transpose(
        builder, isBackward ? reverse(builder, stack, 0) : stack, order));
  }
  return success();
}

LogicalResult lowerScan(Builder &builder, Node &node) {
  Tensors inputs = node.getPresentInputs();
  int64_t scanned = node.getInt("num_scan_inputs", 0);
  if (scanned < 1 || scanned > std::ssize(inputs))
    return builder.error() << "num_scan_inputs is " << scanned
                           << "; expected 1 to " << inputs.size();
  ArrayRef<Tensor> sequences = ArrayRef(inputs).take_back(scanned);
  auto given = getEach(builder, node, "scan_input_axes", scanned);
  auto backward = getEach(builder, node, "scan_input_directions", scanned);
  if (failed(given) || failed(backward))
    return failure();
  Loops axes;
  for (auto [sequence, entry] : llvm::zip_equal(sequences, *given)) {
    FailureOr<unsigned> axis = resolveAxis(builder, entry, sequence.getRank());
    if (failed(axis))
      return failure();
    axes.push_back(*axis);
    if (failed(builder.sizes.requireEqual(sequence.shape[*axis],
                                          sequences[0].shape[axes[0]],
                                          "the length of a scan input")))
      return failure();
  }

  Expr length = sequences[0].shape[axes[0]];
  FailureOr<Turn> end =
      repeat(builder, length, {Tensors(ArrayRef(inputs).drop_back(scanned))},
             [&](const Expr &iteration, const Tensors &state) {
               Tensors arguments = state;
               for (auto [sequence, axis, isBackward] :
                    llvm::zip_equal(sequences, axes, *backward))
                 arguments.push_back(
                     pick(builder, sequence, axis,
                          isBackward ? length - 1 - iteration : iteration));
               return runBody(builder, node, arguments, state.size());
             });
  if (failed(end))
    return failure();
  node.outputs = end->state;
  return yieldScanOutputs(builder, node, end->stacked);
}

LogicalResult lowerReverseSequence(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  int64_t batch = node.getInt("batch_axis", 1);
  int64_t time = node.getInt("time_axis", 0);
  if ((batch != 0 && batch != 1) || time != 1 - batch)
    return builder.error() << "batch_axis and time_axis must be 0 and 1";
  if (failed(checkRank(builder, x, "input", 2, kMaxRank)) ||
      failed(requireShape(builder, node[1], x.shape[batch], "sequence_lens")))
    return failure();
  return node.yield(generate(
      builder, x.shape, x.type, access(node[1], batch), [&](Body &body) {
        Scalar length =
            body.checkIndex(body[0], x.shape[time] + 1, /*wraps=*/false);
        Scalars position = body.indices(loopRange(0, x.getRank()));
        Scalar &step = position[time];
        step = (step < length).select(length - 1 - step, step);
        return body.read(x, position);
      }));
}

} // namespace

LogicalResult lowerBatchedScan(Builder &builder, Node &node) {
  ArrayRef<std::optional<Tensor>> batches = ArrayRef(node.inputs).drop_front();
  const Tensor *lengths = node.find(0), &last = node[batches.size()];
  int64_t states = std::ssize(batches) - node.getInt("num_scan_inputs", 0);
  if (failed(checkRank(builder, last, "a scan input", 2, kMaxRank)) ||
      (lengths &&
       failed(requireShape(builder, *lengths, last.shape[0], "sequence_lens"))))
    return failure();
  Expr count = last.shape[0], longest = last.shape[1];
  for (int64_t i = 0; i < std::ssize(batches); ++i) {
    const Tensor &batch = node[i + 1];
    if (failed(checkRank(builder, batch, "an input", i < states ? 1 : 2,
                         kMaxRank)) ||
        failed(builder.sizes.requireEqual(batch.shape[0], count,
                                          "the batch of an input")) ||
        (i >= states &&
         failed(builder.sizes.requireEqual(batch.shape[1], longest,
                                           "the length of a scan input"))))
      return failure();
  }

  auto scanOne = [&](const Expr &sequence, const Tensors &) -> FailureOr<Turn> {
    FailureOr<Expr> length =
        lengths ? builder.readInteger(pick(builder, *lengths, 0, sequence),
                                      "sequence_lens")
                : longest;
    if (failed(length) ||
        failed(builder.sizes.require(between(0, *length, longest),
                                     "a length is {}; expected 0 to {}",
                                     {*length, longest})))
      return failure();
    Node one{.attributes = node.attributes};
    if (const auto *ways =
            node.findAttribute<std::vector<int64_t>>("directions"))
      one.attributes["scan_input_directions"] = *ways;
    for (int64_t i = 0; i < std::ssize(batches); ++i) {
      Tensor own = pick(builder, node[i + 1], 0, sequence);
      Slice used(own);
      if (i >= states)
        used.sizes[0] = *length;
      one.inputs.emplace_back(extractSlice(builder, own, used));
    }
    if (failed(lowerScan(builder, one)))
      return failure();
    // Past the end of its sequence, a scan output holds zeros.
    for (Tensor &output : llvm::drop_begin(one.outputs, states)) {
      Exprs before(output.getRank(), 0), after = before;
      after[0] = longest - *length;
      output = pad(builder, output, before, after,
                   Scalar::constant(builder.ir, output.type, 0));
    }
    return Turn{.stacked = one.outputs};
  };
  FailureOr<Turn> end = repeat(builder, count, {}, scanOne);
  if (failed(end))
    return failure();
  node.outputs = end->stacked;
  return success();
}

void addIterations(LoweringTable &table) {
  table["Loop"] = lowerLoop;
  table["ReverseSequence"] = lowerReverseSequence;
  table["Scan"] = lowerScan;
}

} // namespace tercet::frontend
