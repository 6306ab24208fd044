#include "compiler/frontend/onnx/PackedProjections.h"

#include "compiler/frontend/builder/Views.h"

using namespace mlir;

namespace tercet::frontend {

void PackedProjections::note(StringRef name, const Lowering &lowering,
                             const Node &node) {
  std::optional<Kind> kind;
  if (name == "MatMul" && node[1].getRank() == 2)
    kind = Kind::MatMul;
  else if (name == "com.microsoft.MatMulNBits")
    kind = Kind::MatMulNBits;
  else if (name == "Add" && steps.contains(node[0].value) &&
           node[1].shape == Exprs{node[0].shape.back()})
    kind = Kind::Bias;
  auto isWeight = [](const std::optional<Tensor> &input) {
    return !input || input->constant;
  };
  if (kind && node.outputs[0].value &&
      llvm::all_of(llvm::drop_begin(node.inputs), isWeight))
    steps.try_emplace(node.outputs[0].value,
                      Step{*kind, lowering, node, builder.ir.getLoc()});
}

FailureOr<Tensor> PackedProjections::computeColumns(const Tensor &whole,
                                                    int64_t first,
                                                    int64_t count) {
  auto [kind, lowering, node, location] = steps.at(whole.value);
  if (kind == Kind::Bias) {
    FailureOr<Tensor> product = computeColumns(node[0], first, count);
    if (failed(product))
      return failure();
    node.inputs[0] = *product;
  }
  // MatMulNBits has a row for each column, which may be flat or in blocks.
  for (std::optional<Tensor> &weight : llvm::drop_begin(node.inputs))
    if (weight && kind == Kind::MatMulNBits) {
      int64_t each = weight->constant.getNumElements() / node.getInt("N", 1);
      weight = reshape(
          builder,
          takeRange(builder,
                    reshape(builder, *weight, {node.getInt("N", 1), each}), 0,
                    first, count),
          Expr(count * each));
    } else if (weight) {
      weight = takeRange(builder, *weight, weight->getRank() - 1, first, count);
    }
  if (kind == Kind::MatMulNBits)
    node.attributes["N"] = count;
  node.outputs.clear();
  builder.ir.setLoc(location);
  if (failed(lowering(builder, node)))
    return failure();
  return node.outputs[0];
}

LogicalResult PackedProjections::unpack(Node &attention) {
  Tensor packed = attention[0];
  int64_t heads = attention.getInt("num_heads", 0),
          groups = attention.getInt("kv_num_heads", 0);
  if (attention.find(1) || attention.find(2) || attention.inputs.size() < 3 ||
      !steps.contains(packed.value))
    return success();
  int64_t columns = packed.shape.back().getInt64().value_or(0);
  if (groups < 1 || heads < groups || heads > columns ||
      columns % (heads + 2 * groups) != 0)
    return success();
  int64_t width = columns / (heads + 2 * groups), first = 0;
  Location location = builder.ir.getLoc();
  for (auto [input, count] :
       llvm::zip(attention.inputs,
                 std::array{heads * width, groups * width, groups * width})) {
    FailureOr<Tensor> part =
        computeColumns(packed, std::exchange(first, first + count), count);
    if (failed(part))
      return failure();
    input = *part;
  }
  builder.ir.setLoc(location);
  return success();
}

} // namespace tercet::frontend
