// Sorting, which is always stable, and top-k.

#include "compiler/frontend/builder/Sort.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/ScalarRegion.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// Whether the first elements, one of each key, come before the second.
using Precedes = function_ref<Scalar(Body &, ArrayRef<Scalar> first,
                                     ArrayRef<Scalar> second)>;

/// The element at `index` in this iteration's row.
Scalar readInRow(Body &in, const Tensor &x, const Scalar &index) {
  Scalars position = in.indices(loopRange(0, x.getRank() - 1));
  position.push_back(index.to(in.ir.getIndexType()));
  return in.read(x, position);
}

Tensor sortRows(Builder &builder, ArrayRef<Tensor> keys, Precedes precedes) {
  Type i32 = builder.ir.getI32Type();
  return sortIndices(
      builder, keys[0].shape, [&](const Tensor &these, const Tensor &those) {
        return generate(
            builder, these.shape, i32, {access(these), access(those)},
            [&](Body &in) {
              std::array<Scalars, 2> elements;
              for (int side : {0, 1})
                for (const Tensor &key : keys)
                  elements[side].push_back(readInRow(in, key, in[side]));
              return precedes(in, elements[1], elements[0]).to(i32) -
                     precedes(in, elements[0], elements[1]).to(i32);
            });
      });
}

Tensor takeInOrder(Builder &builder, const Tensor &x, const Tensor &order) {
  return generate(builder, order.shape, x.type, access(order),
                  [&](Body &in) { return readInRow(in, x, in[0]); });
}

Tensor takeFirst(Builder &builder, const Tensor &order, const Expr &count) {
  Slice first(order);
  first.sizes.back() = count;
  return extractSlice(builder, order, first);
}

bool requireCount(Instruction &op, const Expr &count, const Expr &length) {
  return op.require(between(0, count, length), "k is {}; expected 0 to {}",
                    {count, length});
}

/// Yields the first `count` elements along `axis` of each input, in the order
/// that the op's region gives them all.
LogicalResult yieldSorted(Instruction &op, ArrayRef<Tensor> inputs,
                          unsigned axis, const Expr &count) {
  Loops exchange = loopRange(0, inputs[0].getRank());
  std::swap(exchange[axis], exchange.back());
  SmallVector<Type> types;
  Tensors rows;
  for (const Tensor &x : inputs) {
    if (!op.requireShape(x, inputs[0].shape, "an operand"))
      return failure();
    types.append(2, x.type);
    rows.push_back(transpose(op.builder, x, exchange));
  }
  ScalarRegion comparator(op, 0, types, op.builder.ir.getI1Type());
  if (!op.isSound())
    return failure();
  Tensor order =
      sortRows(op.builder, rows,
               [&](Body &in, ArrayRef<Scalar> first, ArrayRef<Scalar> second) {
                 Scalars arguments;
                 for (auto [x, y] : llvm::zip_equal(first, second))
                   arguments.append({x, y});
                 return comparator(in.ir, arguments)[0];
               });
  if (count != inputs[0].shape[axis])
    order = takeFirst(op.builder, order, count);
  for (const Tensor &x : rows)
    op.results.push_back(
        transpose(op.builder, takeInOrder(op.builder, x, order), exchange));
  return success();
}

LogicalResult lowerSort(Instruction &op) {
  if (!op.expect(!op.operands.empty() && op[0].getRank() > 0,
                 "an operand with a dimension"))
    return failure();
  unsigned rank = op[0].getRank(),
           axis = op.find("dimension") ? op.getDimension("dimension", rank)
                                       : rank - 1;
  return yieldSorted(op, op.operands, axis, op[0].shape[axis]);
}

/// Gives the exact answer. The operands are the values and their indices, a
/// first value for each, and in the dynamic form k. A result that is not
/// aggregated is declared longer than k, and gets the next best too.
LogicalResult lowerApproximateTopK(Instruction &op) {
  RankedTensorType declared = op.getResultType();
  if (!op.expect(op[0].getRank() > 0 && declared.getRank() == op[0].getRank(),
                 "an operand and a result of one rank, above 0"))
    return failure();
  unsigned axis = op.getDimension("reduction_dim", op[0].getRank());
  op.expect(op.operands.size() > 4 || !declared.isDynamicDim(axis),
            "a result of static length");
  Expr count = op.operands.size() > 4 ? op.readSizes(4, 1)[0]
                                      : declared.getDimSize(axis);
  if (!requireCount(op, count, op[0].shape[axis]))
    return failure();
  return yieldSorted(op, ArrayRef(op.operands).take_front(2), axis, count);
}

LogicalResult lowerTopK(Instruction &op) {
  const Tensor &x = op[0];
  if (!op.expect(x.getRank() > 0 && op.getResultType().getRank() > 0,
                 "an operand with a dimension"))
    return failure();
  Expr count = op.operands.size() > 1 ? op.readSizes(1, 1)[0]
                                      : op.getResultType().getShape().back();
  if (!requireCount(op, count, x.shape.back()))
    return failure();
  Tensor order = takeFirst(
      op.builder,
      sortRows(op.builder, x,
               [](Body &, ArrayRef<Scalar> one, ArrayRef<Scalar> other) {
                 return toTotalOrder(one[0]) > toTotalOrder(other[0]);
               }),
      count);
  op.results = {takeInOrder(op.builder, x, order),
                convert(op.builder, order, op.builder.ir.getI32Type())};
  return success();
}

} // namespace

void addSorts(LoweringTable &table) {
  table["@ApproxTopK"] = {lowerApproximateTopK, 4, 2};
  table["@stablehlo.dynamic_approx_top_k"] = {lowerApproximateTopK, 5, 2,
                                              /*firstSize=*/4};
  table["@mhlo.topk"] = {lowerTopK, 1, 2};
  table["@stablehlo.dynamic_top_k"] = {lowerTopK, 2, 2, /*firstSize=*/1};
  table["sort"] = {lowerSort, Lowering::kAny, Lowering::kAny};
}

} // namespace tercet::frontend::stablehlo
