// Ops that move elements, or make them from positions. Most have a dynamic
// form, whose attributes are operands.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Concatenate.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/Padding.h"
#include "compiler/frontend/stablehlo/ScalarRegion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// That of the last operand if there are `count`, and else the declared one.
Exprs readShape(Instruction &op, size_t count) {
  return op.operands.size() == count
             ? op.readSizes(count - 1, op.getResultType().getRank())
             : op.getResultShape();
}

LogicalResult lowerBroadcast(Instruction &op) {
  const Tensor &x = op[0];
  Exprs shape = readShape(op, 2), aligned(shape.size(), 1);
  Loops loops = op.getDimensions("broadcast_dimensions", shape.size());
  if (!op.expect(loops.size() == x.getRank(),
                 "a dimension for each of its operand's"))
    return failure();
  for (auto [size, loop] : llvm::zip_equal(x.shape, loops)) {
    aligned[loop] = size;
    if (!op.require(either(equal(size, shape[loop]), equal(size, 1)),
                    "a size of {} cannot be broadcast to {}",
                    {size, shape[loop]}))
      return failure();
  }
  if (x.elements && llvm::is_sorted(loops))
    return op.yield(expand(op.builder, reshape(op.builder, x, aligned), shape));
  return op.yield(generate(op.builder, shape, x.type,
                           accessBroadcast(op.builder, x, shape, loops),
                           firstInput));
}

/// The deprecated `broadcast`, whose new dimensions come first.
LogicalResult lowerLeadingBroadcast(Instruction &op) {
  Integers sizes = op.getList("broadcast_sizes");
  Exprs shape = toExprs(op.getIntegers("broadcast_sizes", sizes.size()));
  llvm::append_range(shape, op[0].shape);
  if (!op.expect(std::ssize(shape) == op.getResultType().getRank(),
                 "a size for each new dimension"))
    return failure();
  return op.yield(expand(op.builder, op[0], shape));
}

LogicalResult lowerReshape(Instruction &op) {
  Exprs shape = readShape(op, 2);
  Expr before = symbolic::product(op[0].shape),
       after = symbolic::product(shape);
  if (!op.require(equal(before, after), "{} elements cannot be reshaped to {}",
                  {before, after}))
    return failure();
  return op.yield(reshape(op.builder, op[0], shape));
}

LogicalResult lowerIota(Instruction &op) {
  Exprs shape = readShape(op, 1);
  unsigned axis = op.getDimension("iota_dimension", shape.size());
  if (!op.isSound())
    return failure();
  return op.yield(generate(op.builder, shape,
                           op.getResultType().getElementType(), {},
                           [&](Body &in) { return in.index(axis); }));
}

LogicalResult lowerTranspose(Instruction &op) {
  Loops order = op.getDimensions("permutation", op[0].getRank());
  if (!op.expect(order.size() == op[0].getRank(), "a permutation"))
    return failure();
  return op.yield(transpose(op.builder, op[0], order));
}

LogicalResult lowerReverse(Instruction &op) {
  Tensor x = op[0];
  for (unsigned axis : op.getDimensions("dimensions", x.getRank()))
    x = reverse(op.builder, x, axis);
  return op.yield(x);
}

LogicalResult lowerConcatenate(Instruction &op) {
  if (!op.expect(!op.operands.empty() && llvm::all_equal(getTypes(op.operands)),
                 "operands of one element type"))
    return failure();
  unsigned axis = op.getDimension("dimension", op[0].getRank());
  return op.isSound() ? op.yield(concatenate(op.builder, op.operands, axis))
                      : failure();
}

/// An entry for each dimension, from the operand if there is one.
Exprs readEach(Instruction &op, unsigned operand, StringRef attribute) {
  unsigned rank = op[0].getRank();
  return operand < op.operands.size()
             ? op.readIntegers(operand, rank)
             : toExprs(op.getIntegers(attribute, rank, 0, -(int64_t{1} << 48)));
}

LogicalResult lowerSlice(Instruction &op) {
  Slice slice(op[0]);
  slice.starts = readEach(op, 1, "start_indices");
  Exprs limits = readEach(op, 2, "limit_indices");
  slice.steps = readEach(op, 3, "strides");
  for (auto [start, limit, step, size] :
       llvm::zip_equal(slice.starts, limits, slice.steps, slice.sizes)) {
    if (!op.require(less(0, step), "a stride is {}", step) ||
        !op.require(both(between(0, start, limit), lessEqual(limit, size)),
                    "the slice from {} to {} is outside a dimension of size {}",
                    {start, limit, size}))
      return failure();
    size = ceilDiv(limit - start, step);
  }
  return op.yield(extractSlice(op.builder, op[0], slice));
}

/// Of `sizes`, from the operands from `first` on, moved as far as it takes to
/// fit.
Slice readWindow(Instruction &op, unsigned first, const Exprs &sizes) {
  Slice slice(op[0]);
  if (!op.expect(op.operands.size() == first + sizes.size() &&
                     sizes.size() == op[0].getRank(),
                 "a start and a size for each dimension"))
    return slice;
  for (auto [axis, start, whole, size] :
       llvm::enumerate(slice.starts, op[0].shape, sizes)) {
    Expr given = op.readIntegers(first + axis, 1)[0];
    op.require(lessEqual(size, whole),
               "a window of {} is larger than its dimension of {}",
               {size, whole});
    // The host takes an unsigned integer past its own range for a negative one.
    if (op[first + axis].type.isUnsignedInteger(64))
      given = select(less(given, 0), whole, given);
    start = op.builder.sizes.settle(max(min(given, whole - size), 0));
  }
  slice.sizes = sizes;
  return slice;
}

LogicalResult lowerDynamicSlice(Instruction &op) {
  if (!op.expect(!op.operands.empty(), "an operand"))
    return failure();
  Slice slice = readWindow(
      op, 1, toExprs(op.getIntegers("slice_sizes", op[0].getRank())));
  return op.isSound() ? op.yield(extractSlice(op.builder, op[0], slice))
                      : failure();
}

LogicalResult lowerDynamicUpdateSlice(Instruction &op) {
  if (!op.expect(op.operands.size() >= 2 && op[0].type == op[1].type,
                 "an operand and an update of one element type"))
    return failure();
  Slice slice = readWindow(op, 2, op[1].shape);
  Builder &builder = op.builder;
  if (!op.isSound())
    return failure();
  if (builder.isEmpty(slice.sizes))
    return op.yield(op[0]);
  Value update = builder.materialize(op[1]), whole = builder.materialize(op[0]);
  auto starts = builder.sizes.fold(slice.starts),
       sizes = builder.sizes.fold(slice.sizes),
       steps = builder.sizes.fold(slice.steps);
  return op.yield(Tensor{.type = op[0].type,
                         .shape = op[0].shape,
                         .value = builder.ir.create<tensor::InsertSliceOp>(
                             update, whole, starts, sizes, steps)});
}

LogicalResult lowerPad(Instruction &op) {
  Padding padding{readEach(op, 2, "edge_padding_low"),
                  readEach(op, 3, "edge_padding_high"),
                  readEach(op, 4, "interior_padding")};
  for (auto [axis, size, between] :
       llvm::enumerate(op[0].shape, padding.interior)) {
    op.require(lessEqual(0, between), "the interior padding is {}", between);
    op.require(lessEqual(0, padding.getSize(axis, size)),
               "the padded size is {}", padding.getSize(axis, size));
  }
  if (!op.expect(op[0].type == op[1].type, "a value of its operand's type"))
    return failure();
  FailureOr<Scalar> value = op.builder.readScalar(op[1], "the padding value");
  return failed(value) ? failure()
                       : op.yield(padding.apply(op.builder, op[0], *value));
}

LogicalResult lowerGetDimensionSize(Instruction &op) {
  unsigned axis = op.getDimension("dimension", op[0].getRank());
  Type type = op.builder.ir.getI32Type();
  if (!op.isSound())
    return failure();
  FailureOr<Expr> size = fitToType(op.builder, op[0].shape[axis], type);
  return failed(size) ? failure()
                      : op.yield(Tensor::ofElements(type, {}, {*size}));
}

LogicalResult passOn(Instruction &op) {
  op.results = op.operands;
  return success();
}

} // namespace

void addMovements(LoweringTable &table) {
  constexpr int kAny = Lowering::kAny;
  table["broadcast"] = {lowerLeadingBroadcast};
  table["broadcast_in_dim"] = {lowerBroadcast};
  table["concatenate"] = {lowerConcatenate, kAny};
  table["dynamic_broadcast_in_dim"] = {lowerBroadcast, 2, 1, /*firstSize=*/1};
  table["dynamic_iota"] = {lowerIota, 1, 1, /*firstSize=*/0};
  table["dynamic_pad"] = {lowerPad, 5, 1, /*firstSize=*/2};
  table["dynamic_reshape"] = {lowerReshape, 2, 1, /*firstSize=*/1};
  table["dynamic_slice"] = {lowerDynamicSlice, kAny};
  table["dynamic_update_slice"] = {lowerDynamicUpdateSlice, kAny};
  table["get_dimension_size"] = {lowerGetDimensionSize};
  table["iota"] = {lowerIota, 0};
  table["pad"] = {lowerPad, 2};
  table["real_dynamic_slice"] = {lowerSlice, 4, 1, /*firstSize=*/1};
  table["reshape"] = {lowerReshape};
  table["reverse"] = {lowerReverse};
  table["slice"] = {lowerSlice};
  table["transpose"] = {lowerTranspose};
  // These only advise XLA.
  for (StringRef key :
       {"optimization_barrier", "sdy.sharding_constraint", "@LayoutConstraint",
        "@Sharding", "@annotate_device_placement"})
    table[key] = {passOn, kAny, kAny};
}

} // namespace tercet::frontend::stablehlo
