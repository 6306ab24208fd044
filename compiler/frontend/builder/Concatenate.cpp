#include "compiler/frontend/builder/Concatenate.h"

#include "compiler/frontend/builder/Views.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

/// A shape that is partly run-time data keeps what is known about the rest.
static std::optional<Tensor> concatOnHost(Builder &builder, Tensors parts,
                                          unsigned axis, const Exprs &shape) {
  Type type = parts.front().type;
  auto isOnHost = [](const Tensor &part) { return part.elements.has_value(); };
  if (!fitsOnHost(type, shape))
    return std::nullopt;
  if (shape.size() == 1 && type.isInteger(64) && llvm::any_of(parts, isOnHost))
    for (Tensor &part : parts)
      if (!isOnHost(part) && fitsOnHost(type, part.shape))
        part.elements = builder.sizes.defineElements(builder.materialize(part),
                                                     /*isUnsigned=*/false);
  if (!llvm::all_of(parts, isOnHost))
    return std::nullopt;
  Exprs elements;
  for (SmallVector<int64_t> &position : enumeratePositions(shape)) {
    for (const Tensor &part : parts) {
      int64_t size = part.shape[axis].getInt64().value_or(0);
      if (position[axis] < size) {
        elements.push_back(getElement(part, position));
        break;
      }
      position[axis] -= size;
    }
  }
  return Tensor::ofElements(type, shape, elements);
}

FailureOr<Tensor> concatenate(Builder &builder, Tensors parts, unsigned axis) {
  Sizes &sizes = builder.sizes;
  Type type = parts[0].type;
  Exprs shape = parts[0].shape;
  shape[axis] = 0;
  for (auto [index, part] : llvm::enumerate(parts)) {
    std::string what = "input " + std::to_string(index);
    if (part.getRank() != shape.size())
      return builder.error() << what << " has rank " << part.getRank()
                             << "; expected " << shape.size();
    for (unsigned other = 0; other < shape.size(); ++other)
      if (other != axis &&
          failed(sizes.requireEqual(part.shape[other], shape[other],
                                    "size " + Twine(other) + " of " + what)))
        return failure();
    shape[axis] = sizes.settle(shape[axis] + part.shape[axis]);
  }
  shape = sizes.simplify(shape);
  if (std::optional<Tensor> host = concatOnHost(builder, parts, axis, shape))
    return *host;

  llvm::erase_if(
      parts, [&](const Tensor &part) { return builder.isEmpty(part.shape); });
  if (parts.size() <= 1)
    return parts.empty() ? builder.createEmpty(shape, type) : parts.front();
  // The op adds the sizes itself, so this is what checks them for overflow.
  sizes.fold(shape);
  if (sizes.hasOverflowed())
    return failure();
  auto values = llvm::map_to_vector(
      parts, [&](const Tensor &part) { return builder.materialize(part); });
  return Tensor{.type = type,
                .shape = shape,
                .value = builder.ir.create<tensor::ConcatOp>(axis, values)};
}

FailureOr<Tensors> split(Builder &builder, const Tensor &whole, unsigned axis,
                         ArrayRef<Expr> lengths) {
  Exprs starts{0};
  for (const Expr &length : lengths) {
    if (failed(builder.sizes.require(
            lessEqual(0, length), "a part has the negative size {}", length)))
      return failure();
    starts.push_back(starts.back() + length);
  }
  if (failed(builder.sizes.requireEqual(starts.back(), whole.shape[axis],
                                        "the sum of the parts")))
    return failure();
  Tensors parts;
  for (auto [start, length] : llvm::zip(starts, lengths)) {
    Slice slice(whole);
    slice.starts[axis] = start;
    slice.sizes[axis] = length;
    parts.push_back(extractSlice(builder, whole, slice));
  }
  return parts;
}

} // namespace tercet::frontend
