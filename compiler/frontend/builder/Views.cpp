#include "compiler/frontend/builder/Views.h"

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/ir/Constants.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

/// Builds a host tensor from `tensor`, if both fit there. `locate` turns a
/// position in the result into one in `tensor`.
static std::optional<Tensor>
rearrangeOnHost(const Tensor &tensor, const Exprs &shape,
                function_ref<void(SmallVector<int64_t> &)> locate) {
  if (!tensor.elements || !fitsOnHost(tensor.type, shape))
    return std::nullopt;
  Exprs elements;
  for (SmallVector<int64_t> &position : enumeratePositions(shape)) {
    locate(position);
    elements.push_back(getElement(tensor, position));
  }
  return Tensor::ofElements(tensor.type, shape, elements);
}

Tensor transpose(Builder &builder, const Tensor &tensor,
                 ArrayRef<unsigned> permutation) {
  if (llvm::is_sorted(permutation))
    return tensor;
  Exprs shape;
  Loops inverse(permutation.size());
  for (auto [loop, source] : llvm::enumerate(permutation)) {
    shape.push_back(tensor.shape[source]);
    inverse[source] = loop;
  }
  if (auto host = rearrangeOnHost(tensor, shape, [&](auto &position) {
        position = llvm::map_to_vector(
            inverse, [&](unsigned loop) { return position[loop]; });
      }))
    return *host;
  return generate(builder, shape, tensor.type, access(tensor, inverse),
                  firstInput);
}

Tensor expand(Builder &builder, const Tensor &tensor, ArrayRef<Expr> target) {
  Exprs shape = builder.sizes.simplify(target);
  if (shape == builder.sizes.simplify(tensor.shape))
    return tensor;
  if (auto host = rearrangeOnHost(tensor, shape, [](auto &) {}))
    return *host;
  return generate(builder, shape, tensor.type,
                  accessBroadcast(builder, tensor, shape), firstInput);
}

Tensor extractSlice(Builder &builder, const Tensor &tensor,
                    const Slice &slice) {
  Sizes &sizes = builder.sizes;
  Exprs starts = sizes.simplify(slice.starts);
  Exprs shape = sizes.simplify(slice.sizes);
  Exprs steps = sizes.simplify(slice.steps);
  // A step that is never taken may be large enough to overflow a stride.
  for (auto [step, size] : llvm::zip_equal(steps, shape))
    if (step != 1 && sizes.proves(lessEqual(size, 1)))
      step = 1;
  if (shape == sizes.simplify(tensor.shape) &&
      llvm::count(steps, 1) == std::ssize(steps))
    return tensor;

  if (llvm::all_of(llvm::concat<Expr>(starts, steps),
                   [](const Expr &expr) { return expr.isConstant(); }))
    if (auto host = rearrangeOnHost(tensor, shape, [&](auto &position) {
          for (auto [index, start, step] :
               llvm::zip_equal(position, starts, steps))
            index = (start + step * index).getInt64().value_or(0);
        }))
      return *host;

  if (builder.isEmpty(shape) || builder.isEmpty(tensor.shape))
    return builder.createEmpty(shape, tensor.type);
  if (llvm::any_of(steps, [&](const Expr &step) {
        return !sizes.proves(lessEqual(1, step));
      }))
    return generate(builder, shape, tensor.type, {}, [&](Body &body) {
      Scalars position = body.indices(loopRange(0, shape.size()));
      for (auto [index, start, step] : llvm::zip_equal(position, starts, steps))
        index = index * body.size(step) + body.size(start);
      return body.read(tensor, position);
    });

  Value source = builder.materialize(tensor);
  auto offsets = sizes.fold(starts), extents = sizes.fold(shape),
       strides = sizes.fold(steps);
  return {.type = tensor.type,
          .shape = shape,
          .value = builder.ir.create<tensor::ExtractSliceOp>(source, offsets,
                                                             extents, strides)};
}

Tensor takeRange(Builder &builder, const Tensor &tensor, unsigned axis,
                 int64_t first, int64_t count) {
  Slice part(tensor);
  part.starts[axis] = first;
  part.sizes[axis] = count;
  if (!tensor.constant)
    return extractSlice(builder, tensor, part);
  auto indices = llvm::to_vector(
      builder.ir.getMultiDimIdentityMap(tensor.getRank()).getResults());
  indices[axis] = indices[axis] + first;
  return Tensor::ofConstant(
      gatherConstant(
          tensor.constant,
          AffineMap::get(tensor.getRank(), 0, indices, builder.ir.getContext()),
          builder.getType(part.sizes, tensor.type).getShape()),
      tensor.type);
}

Tensor pick(Builder &builder, const Tensor &tensor, unsigned axis,
            const Expr &index) {
  Slice slice(tensor);
  slice.starts[axis] = index;
  slice.sizes[axis] = 1;
  Exprs shape = tensor.shape;
  shape.erase(shape.begin() + axis);
  return reshape(builder, extractSlice(builder, tensor, slice), shape);
}

Tensor takeRows(Builder &builder, const Tensor &table, const Tensor &rows) {
  Exprs shape = table.shape;
  shape[0] = rows.shape[0];
  return generate(builder, shape, table.type, access(rows), [&](Body &in) {
    Scalars position = in.indices(loopRange(0, shape.size()));
    position[0] = in[0].to(in.ir.getIndexType());
    return in.read(table, position);
  });
}

Tensor reverse(Builder &builder, const Tensor &tensor, unsigned axis) {
  Slice slice(tensor);
  slice.starts[axis] = tensor.shape[axis] - 1;
  slice.steps[axis] = -1;
  return extractSlice(builder, tensor, slice);
}

Tensor pad(Builder &builder, const Tensor &tensor, ArrayRef<Expr> before,
           ArrayRef<Expr> after, const Scalar &value) {
  Sizes &sizes = builder.sizes;
  Exprs shape;
  for (auto [size, low, high] : llvm::zip_equal(tensor.shape, before, after))
    shape.push_back(sizes.simplify(size + low + high));
  if (shape == sizes.simplify(tensor.shape))
    return tensor;
  if (builder.isEmpty(tensor.shape))
    return builder.createFilled(shape, value);
  // The op adds the sizes itself, so this is what checks them for overflow.
  sizes.fold(shape);
  Value source = builder.materialize(tensor);
  auto low = sizes.fold(before), high = sizes.fold(after);
  return {.type = tensor.type,
          .shape = shape,
          .value = builder.ir.create<tensor::PadOp>(Type(), source, low, high,
                                                    value.getValue())};
}

} // namespace tercet::frontend
