// Sequences and optionals, whose structure must be known when compiling. They
// are then only lists of tensors, and leave no trace in the IR.

#include "compiler/frontend/builder/Concatenate.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using Members = std::vector<Tensor>;

LogicalResult yieldSequence(Builder &builder, Node &node, Members members) {
  if (std::ssize(members) > kMostMembers)
    return builder.error() << "a sequence has at most " << kMostMembers
                           << " tensors";
  for (const Tensor &member : members)
    if (member.isContainer() || member.type != members[0].type)
      return builder.error() << "a sequence holds tensors of one element type";
  return node.yield(
      Tensor::ofSequence(builder.ir.getContext(), std::move(members)));
}

FailureOr<int64_t> readKnown(Builder &builder, const Tensor &tensor,
                             StringRef what) {
  FailureOr<Expr> value = builder.readInteger(tensor, what);
  if (failed(value))
    return failure();
  if (std::optional<int64_t> known = value->getInt64())
    return *known;
  return builder.error() << what << " must be known when compiling";
}

/// Counted from the front. By default it is the last of `places`.
FailureOr<int64_t> readPosition(Builder &builder, const Node &node,
                                unsigned input, int64_t places) {
  int64_t length = std::ssize(*node[0].members);
  FailureOr<int64_t> given =
      node.find(input) ? readKnown(builder, node[input], "the position")
                       : places - 1;
  if (failed(given))
    return failure();
  int64_t position = *given < 0 ? *given + length : *given;
  if (position < 0 || position >= places)
    return builder.error() << "position " << *given
                           << " is out of range for a sequence of " << length;
  return position;
}

LogicalResult lowerConstruct(Builder &builder, Node &node) {
  Tensors inputs = node.getPresentInputs();
  return yieldSequence(builder, node, {inputs.begin(), inputs.end()});
}

LogicalResult lowerInsert(Builder &builder, Node &node) {
  Members members = *node[0].members;
  FailureOr<int64_t> position =
      readPosition(builder, node, 2, std::ssize(members) + 1);
  if (failed(position))
    return failure();
  members.insert(members.begin() + *position, node[1]);
  return yieldSequence(builder, node, members);
}

LogicalResult lowerErase(Builder &builder, Node &node) {
  Members members = *node[0].members;
  FailureOr<int64_t> position =
      readPosition(builder, node, 1, std::ssize(members));
  if (failed(position))
    return failure();
  members.erase(members.begin() + *position);
  return yieldSequence(builder, node, members);
}

LogicalResult lowerLength(Builder &builder, Node &node) {
  return node.yield(Tensor::ofElements(builder.ir.getI64Type(), {},
                                       {std::ssize(*node[0].members)}));
}

FailureOr<Tensor> joinMembers(Builder &builder, const Members &members,
                              int64_t given, bool isNewAxis) {
  if (members.empty())
    return builder.error() << "the sequence is empty";
  unsigned rank = members[0].getRank();
  FailureOr<unsigned> axis = resolveAxis(builder, given, rank + isNewAxis);
  if (failed(axis))
    return failure();
  Tensors parts;
  for (const Tensor &member : members) {
    if (failed(
            checkRank(builder, member, "a tensor of the sequence", rank, rank)))
      return failure();
    Exprs shape = member.shape;
    shape.insert(shape.begin() + *axis, isNewAxis ? 1 : 0, 1);
    parts.push_back(reshape(builder, member, shape));
  }
  return concatenate(builder, parts, *axis);
}

LogicalResult lowerConcat(Builder &builder, Node &node) {
  return node.yield(joinMembers(builder, *node[0].members,
                                node.getInt("axis", 0),
                                node.getInt("new_axis", 0)));
}

/// At a position that is data, the tensors must all have one shape.
LogicalResult lowerAt(Builder &builder, Node &node) {
  const Members &members = *node[0].members;
  FailureOr<Expr> given = builder.readInteger(node[1], "the position");
  if (failed(given))
    return failure();
  if (given->isConstant()) {
    FailureOr<int64_t> position =
        readPosition(builder, node, 1, std::ssize(members));
    return failed(position) ? failure() : node.yield(members[*position]);
  }
  FailureOr<Tensor> stack =
      joinMembers(builder, members, 0, /*isNewAxis=*/true);
  return failed(stack)
             ? failure()
             : node.yield(lowerAs(builder, "Gather",
                                  {*stack, reshape(builder, node[1], {})}));
}

FailureOr<Exprs> findLengths(Builder &builder, const Node &node,
                             const Expr &size) {
  if (node.find(1) && node[1].getRank() > 0)
    return builder.readIntegers(node[1], "split");
  FailureOr<Expr> each =
      node.find(1) ? builder.readInteger(node[1], "split") : Expr(1);
  if (failed(each) ||
      failed(builder.sizes.require(less(0, *each),
                                   "split is {}; expected at least 1", *each)))
    return failure();
  std::optional<int64_t> count =
      builder.sizes.simplify(ceilDiv(size, *each)).getInt64();
  if (!count || *count > kMostMembers)
    return builder.error()
           << "the number of parts must be known when compiling, and at most "
           << kMostMembers;
  Exprs lengths(*count, *each);
  if (*count > 0)
    lengths.back() = size - (*count - 1) * *each;
  return lengths;
}

LogicalResult lowerSplit(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 0), x.getRank());
  if (failed(axis))
    return failure();
  FailureOr<Exprs> lengths = findLengths(builder, node, x.shape[*axis]);
  if (failed(lengths))
    return failure();
  FailureOr<Tensors> parts = split(builder, x, *axis, *lengths);
  if (failed(parts))
    return failure();
  bool keepsAxis = node.find(1) || node.getInt("keepdims", 1);
  Members members;
  for (const Tensor &part : *parts)
    members.push_back(keepsAxis ? part : pick(builder, part, *axis, 0));
  return yieldSequence(builder, node, members);
}

LogicalResult lowerMap(Builder &builder, Node &node) {
  size_t length = node[0].members->size();
  std::vector<Members> results(node.wantedOutputs.size());
  for (size_t i = 0; i < length; ++i) {
    Tensors inputs = node.getPresentInputs();
    for (Tensor &input : inputs) {
      if (input.members && input.members->size() != length)
        return builder.error() << "the sequences differ in length";
      if (input.members)
        input = Tensor((*input.members)[i]);
    }
    FailureOr<Tensors> outputs =
        (*node.findAttribute<Subgraph>("body"))(inputs);
    if (failed(outputs))
      return failure();
    if (outputs->size() != results.size())
      return builder.error() << "the body gives " << outputs->size()
                             << " outputs; expected " << results.size();
    for (auto [members, output] : llvm::zip_equal(results, *outputs))
      members.push_back(output);
  }
  return success(llvm::all_of(results, [&](const Members &members) {
    return succeeded(yieldSequence(builder, node, members));
  }));
}

bool hasElement(const Node &node) {
  return node.find(0) && (!node[0].isContainer() || node[0].members);
}

LogicalResult lowerOptional(Builder &builder, Node &node) {
  return node.yield(node.find(0) ? node[0]
                                 : Tensor::ofNothing(builder.ir.getContext()));
}

LogicalResult lowerHasElement(Builder &builder, Node &node) {
  return node.yield(
      Tensor::ofElements(builder.ir.getI1Type(), {}, {hasElement(node)}));
}

LogicalResult lowerGetElement(Builder &builder, Node &node) {
  if (!hasElement(node))
    return builder.error() << "the optional is empty";
  return node.yield(node[0]);
}

} // namespace

void addSequences(LoweringTable &table) {
  table["ConcatFromSequence"] = lowerConcat;
  table["Optional"] = lowerOptional;
  table["OptionalGetElement"] = lowerGetElement;
  table["OptionalHasElement"] = lowerHasElement;
  table["SequenceAt"] = lowerAt;
  table["SequenceConstruct"] = table["SequenceEmpty"] = lowerConstruct;
  table["SequenceErase"] = lowerErase;
  table["SequenceInsert"] = lowerInsert;
  table["SequenceLength"] = lowerLength;
  table["SequenceMap"] = lowerMap;
  table["SplitToSequence"] = lowerSplit;
}

} // namespace tercet::frontend
