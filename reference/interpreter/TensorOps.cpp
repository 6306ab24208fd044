#include "compiler/ir/Ops.h"
#include "reference/interpreter/Checks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::reference {
namespace {

/// With the result's shape, whose dynamic sizes are given.
Array createResult(Interpreter &in, Value result, ValueRange dynamicSizes) {
  Builder builder(result.getContext());
  return {
      getScalarType(result),
      in.getSizes(getMixedValues(cast<ShapedType>(result.getType()).getShape(),
                                 dynamicSizes, builder))};
}

Array evaluate(Interpreter &in, tensor::EmptyOp op) {
  return createResult(in, op, op.getDynamicSizes());
}

Array evaluate(Interpreter &in, tensor::SplatOp op) {
  Array result = createResult(in, op, op.getDynamicSizes());
  const Scalar &value = in.getScalar(op.getInput());
  for (int64_t offset = 0; offset < result.getCount(); ++offset)
    result.set(offset, value);
  return result;
}

Array evaluate(Interpreter &in, tensor::FromElementsOp op) {
  Array result = createResult(in, op, {});
  for (auto [offset, element] : llvm::enumerate(op.getElements()))
    result.set(static_cast<int64_t>(offset), in.getScalar(element));
  return result;
}

Array evaluate(Interpreter &in, tensor::CastOp op) {
  return in.getArray(op.getSource());
}

Array evaluate(Interpreter &in, TransferOp op) {
  return in.getArray(op.getSource());
}

int64_t multiplySizes(const Sizes &sizes, ArrayRef<int64_t> group) {
  int64_t product = 1;
  for (int64_t dimension : group) {
    int64_t size = sizes[dimension];
    if (size < 0)
      refuse("a size is negative: ", size);
    if (int64_t before = product;
        __builtin_mul_overflow(before, size, &product))
      refuse("the size ", before, " x ", size, " overflows 64 bits");
  }
  return product;
}

Array evaluate(Interpreter &in, tensor::ExpandShapeOp op) {
  const Array &source = in.getArray(op.getSrc());
  Sizes shape = in.getSizes(op.getMixedOutputShape());
  for (auto [before, group] :
       llvm::zip(source.getShape(), op.getReassociationIndices()))
    if (int64_t after = multiplySizes(shape, group); after != before)
      refuse(before, " elements cannot be reshaped into ", after);
  return source.reshape(shape);
}

Array evaluate(Interpreter &in, tensor::CollapseShapeOp op) {
  const Array &source = in.getArray(op.getSrc());
  Sizes shape;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    shape.push_back(multiplySizes(source.getShape(), group));
  return source.reshape(shape);
}

/// Evenly spaced elements of an array, which they are checked to be inside.
class Slice {
public:
  Slice(Interpreter &in, OffsetSizeAndStrideOpInterface op, const Array &whole)
      : starts(in.getSizes(op.getMixedOffsets())),
        counts(in.getSizes(op.getMixedSizes())),
        steps(in.getSizes(op.getMixedStrides())) {
    for (auto [dimension, size, first, count, step] :
         llvm::enumerate(whole.getShape(), starts, counts, steps)) {
      if (count < 0)
        refuse("a size is negative: ", count);
      Int last = first + Int{count - 1} * step;
      if (count != 0 &&
          (first < 0 || first >= size || last < 0 || last >= size))
        refuse("dimension ", dimension, " has size ", size,
               ", but is sliced from ", first, " to ",
               static_cast<int64_t>(last));
    }
  }

  Sizes getShape(const llvm::SmallBitVector &dropped) const {
    Sizes shape;
    for (auto [dimension, count] : llvm::enumerate(counts))
      if (!dropped[dimension])
        shape.push_back(count);
    return shape;
  }

  /// The offset in `whole` of the element at `index` of the slice, which has no
  /// dimensions for those that are `dropped`.
  int64_t locate(const Array &whole, Shape index,
                 const llvm::SmallBitVector &dropped) const {
    int64_t offset = 0;
    for (size_t d = 0, kept = 0; d < starts.size(); ++d)
      offset = offset * whole.getShape()[d] + starts[d] +
               (dropped[d] ? 0 : index[kept++] * steps[d]);
    return offset;
  }

  /// Gives each element's offset in the slice and in `whole`.
  void forEach(const Array &whole,
               function_ref<void(int64_t, int64_t)> visit) const {
    Sizes position(starts.size());
    int64_t next = 0;
    forEachIndex(counts, [&](Shape index) {
      for (size_t d = 0; d < position.size(); ++d)
        position[d] = starts[d] + index[d] * steps[d];
      visit(next++, whole.getOffset(position));
    });
  }

private:
  Sizes starts, counts, steps;
};

void define(Interpreter &in, tensor::ExtractSliceOp op) {
  const Array &source = in.getArray(op.getSource());
  Slice slice(in, op, source);
  llvm::SmallBitVector dropped = op.getDroppedDims();
  in.defineElements(op, slice.getShape(dropped),
                    [&source, slice, dropped](Shape index) {
                      return source.get(slice.locate(source, index, dropped));
                    });
}

Array evaluate(Interpreter &in, tensor::InsertSliceOp op) {
  const Array &source = in.getArray(op.getSource());
  Array result = in.take(op.getDestMutable());
  Slice slice(in, op, result);
  for (auto [dimension, expected, actual] :
       llvm::enumerate(slice.getShape(op.getDroppedDims()), source.getShape()))
    requireSize(absl::StrCat("dimension ", dimension, " of the source"),
                expected, actual);
  slice.forEach(result, [&](int64_t inner, int64_t outer) {
    result.set(outer, source.get(inner));
  });
  return result;
}

Array evaluate(Interpreter &in, tensor::InsertOp op) {
  Array result = in.take(op.getDestMutable());
  Sizes position;
  for (auto [index, size] : llvm::zip(op.getIndices(), result.getShape()))
    position.push_back(static_cast<int64_t>(in.decide(
        checkIndex(in, op, in.getScalar(index), size, /*wraps=*/false))));
  result.set(result.getOffset(position), in.getScalar(op.getScalar()));
  return result;
}

void define(Interpreter &in, tensor::ConcatOp op) {
  uint64_t axis = op.getDim();
  Sizes shape = in.getArray(op.getInputs().front()).getShape();
  shape[axis] = 0;
  for (auto [position, input] : llvm::enumerate(op.getInputs()))
    for (auto [dimension, size] :
         llvm::enumerate(in.getArray(input).getShape()))
      if (dimension != axis)
        requireSize(
            absl::StrCat("dimension ", dimension, " of input ", position),
            shape[dimension], size);
      else if (__builtin_add_overflow(shape[axis], size, &shape[axis]))
        refuse("the concatenated size overflows 64 bits");

  std::vector<const Array *> parts;
  for (Value input : op.getInputs())
    parts.push_back(&in.getArray(input));
  in.defineElements(op, shape, [parts, axis](Shape index) {
    SmallVector<int64_t> position(index.begin(), index.end());
    auto part = parts.begin();
    while (position[axis] >= (*part)->getShape()[axis])
      position[axis] -= (*part++)->getShape()[axis];
    return (*part)->get((*part)->getOffset(position));
  });
}

/// A region that gives the element at an index.
auto decodeGenerator(Interpreter &in, Region &region) {
  return [arguments = in.getScalars(region.getArguments()),
          body = in.decode(region.front()),
          &element =
              in.getScalar(region.front().back().getOperand(0))](Shape index) {
    for (auto [argument, value] : llvm::zip(arguments, index))
      *argument = Scalar::ofInteger(value);
    body();
    return element;
  };
}

Step decode(Interpreter &in, tensor::GenerateOp op) {
  return [&in, op, generate = decodeGenerator(in, op.getBody())]() mutable {
    in.defineElements(op,
                      createResult(in, op, op.getDynamicExtents()).getShape(),
                      std::ref(generate));
  };
}

Step decode(Interpreter &in, tensor::PadOp op) {
  return [&in, op, generate = decodeGenerator(in, op.getRegion())]() mutable {
    const Array &source = in.getArray(op.getSource());
    Sizes low = in.getSizes(op.getMixedLowPad()), shape;
    for (auto [before, size, after] :
         llvm::zip(low, source.getShape(), in.getSizes(op.getMixedHighPad())))
      if (Int total = Int{before} + size + after;
          shape.emplace_back(total) != total)
        refuse("a padded size overflows 64 bits");
    in.defineElements(op, shape, [&source, &generate, low](Shape index) {
      SmallVector<int64_t> position(index.size());
      for (size_t d = 0; d < index.size(); ++d)
        if (__builtin_sub_overflow(index[d], low[d], &position[d]) ||
            position[d] < 0 || position[d] >= source.getShape()[d])
          return generate(index);
      return source.get(source.getOffset(position));
    });
  };
}

Step decode(Interpreter &in, tensor::ExtractOp op) {
  return
      [&in, op, &source = in.getArray(op.getTensor()),
       indices = in.getScalars(op.getIndices()), &result = in.getScalar(op)] {
        SmallVector<int64_t> position;
        Scalar fate;
        for (auto [index, size] : llvm::zip(indices, source.getShape())) {
          Scalar checked = checkIndex(in, op, *index, size, /*wraps=*/false);
          position.push_back(static_cast<int64_t>(checked.integer));
          if (fate.isExact() && !checked.isExact())
            fate = fate.loosen();
          fate.dependOn(checked.state);
        }
        result = fate.state == State::Failed
                     ? fate
                     : source.get(source.getOffset(position));
        if (!fate.isExact() && result.state != State::Failed)
          result = result.loosen(fate.state);
      };
}

Step decode(Interpreter &in, tensor::DimOp op) {
  return [&in, op, &source = in.getArray(op.getSource()),
          &index = in.getScalar(op.getIndex()), &result = in.getScalar(op)] {
    const Sizes &shape = source.getShape();
    result = Scalar::ofInteger(shape[in.decide(
        checkIndex(in, op, index, std::ssize(shape), /*wraps=*/false))]);
  };
}

} // namespace

Step decodeTensorOp(Interpreter &in, Operation *operation) {
  return TypeSwitch<Operation *, Step>(operation)
      .Case<tensor::DimOp, tensor::ExtractOp, tensor::GenerateOp,
            tensor::PadOp>([&](auto op) { return decode(in, op); })
      .Case<tensor::ConcatOp, tensor::ExtractSliceOp>(
          [&](auto op) { return [&in, op] { define(in, op); }; })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::EmptyOp,
            tensor::ExpandShapeOp, tensor::FromElementsOp, tensor::InsertOp,
            tensor::InsertSliceOp, tensor::SplatOp, TransferOp>([&](auto op) {
        return [&in, op] { in.define(op->getResult(0), evaluate(in, op)); };
      })
      .Default(Step());
}

} // namespace tercet::reference
