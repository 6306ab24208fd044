#include "compiler/ir/Ops.h"
#include "reference/interpreter/Checks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet::reference {

/// Checks the shapes, and gives how far the updates reach along each dimension
/// of the destination.
static Sizes getExtents(ScatterOp op, const Sizes &updates,
                        const Sizes &destination, const Sizes &indices) {
  for (auto [position, dimension] : llvm::enumerate(op.getBatchDims()))
    requireSize(absl::StrCat("dimension ", position, " of the indices"),
                updates[dimension], indices[position]);
  requireSize("the last dimension of the indices",
              std::ssize(op.getIndexDims()), indices.back());
  Sizes extents(destination.size(), 1);
  for (auto [size, target] : llvm::zip(updates, op.getUpdateDims()))
    if (target >= 0)
      extents[target] = size;
  for (auto [dimension, extent, size] : llvm::enumerate(extents, destination))
    if (extent > size &&
        !llvm::is_contained(op.getIndexDims(), static_cast<int64_t>(dimension)))
      refuse("dimension ", dimension, " of the destination has size ", size,
             ", but the updates reach ", extent);
  return extents;
}

namespace {

/// Where the window of an index vector starts, or why it does not fit.
struct Start {
  Sizes position;
  std::string error;
};

} // namespace

static Start findStart(Interpreter &in, ScatterOp op, const Sizes &shape,
                       const Sizes &extents, Shape batch) {
  const Array &indices = in.getArray(op.getIndices());
  Sizes start(shape.size()), at(batch.begin(), batch.end());
  at.push_back(0);
  for (int64_t d : op.getIndexDims()) {
    auto index =
        static_cast<int64_t>(in.decide(indices.get(indices.getOffset(at))));
    ++at.back();
    start[d] = index < 0 ? index + shape[d] : index;
    if (start[d] < 0 || start[d] > shape[d] - extents[d])
      return {{},
              extents[d] == 1
                  ? fillIn(StringRef(CheckIndexOp::kMessage), {index, shape[d]})
                  : fillIn(StringRef(ScatterOp::kWindowMessage),
                           {index, extents[d], shape[d]})};
  }
  return {start};
}

/// Fails the call as soon as any element of `result` is needed.
static void spoil(Interpreter &in, ScatterOp op, const Sizes &extents,
                  const std::string &error, Array &result) {
  if (result.getCount() == 0) {
    bool isChecked =
        llvm::is_contained(op.getType().getShape(), 0)
            ? !std::ranges::equal(extents, result.getShape(), std::less_equal())
            : llvm::any_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>);
    in.mayDiverge |= !isChecked;
    refuse(error);
  }
  Scalar failure = in.failIfNeeded(op, error);
  for (int64_t offset = 0; offset < result.getCount(); ++offset)
    result.set(offset, failure);
}

static Array scatter(Interpreter &in, ScatterOp op, const Step &combine) {
  const Array &updates = in.getArray(op.getUpdates());
  const Sizes &vectors = in.getArray(op.getIndices()).getShape();
  Array result = in.take(op.getDestinationMutable());
  Sizes extents =
      getExtents(op, updates.getShape(), result.getShape(), vectors);
  Sizes window = updates.getShape();
  for (int64_t d : op.getBatchDims())
    window[d] = 1;

  DenseSet<int64_t> written;
  std::string error;
  forEachIndex(Shape(vectors).first(vectors.size() - 1), [&](Shape batch) {
    Start start = findStart(in, op, result.getShape(), extents, batch);
    if (error.empty())
      error = start.error;
    if (!start.error.empty())
      return;
    forEachIndex(window, [&](Shape inner) {
      Sizes source(inner.begin(), inner.end()), target = start.position;
      for (auto [d, index] : llvm::zip(op.getBatchDims(), batch))
        source[d] = index;
      for (auto [d, index] : llvm::zip(op.getUpdateDims(), source))
        if (d >= 0)
          target[d] += index;

      int64_t offset = result.getOffset(target);
      Scalar value = updates.get(updates.getOffset(source));
      if (combine) {
        Block &body = op.getCombiner().front();
        in.getScalar(body.getArgument(0)) = result.get(offset);
        in.getScalar(body.getArgument(1)) = value;
        combine();
        value = in.getScalar(body.back().getOperand(0));
      }
      if (op.getUniqueIndices() && !written.insert(offset).second)
        value.dependOn(State::Unspecified);
      result.set(offset, value);
    });
  });
  if (!error.empty() && !op.getDropOutOfRange())
    spoil(in, op, extents, error, result);
  return result;
}

Step decodeScatter(Interpreter &in, Operation *operation) {
  auto op = dyn_cast<ScatterOp>(operation);
  if (!op)
    return {};
  return [&in, op,
          combine = op.getCombiner().empty()
                        ? Step()
                        : in.decode(op.getCombiner().front())] {
    in.define(op->getResult(0), scatter(in, op, combine));
  };
}

} // namespace tercet::reference
