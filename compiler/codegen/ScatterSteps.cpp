#include "compiler/codegen/ScatterSteps.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {

static Lanes add(const LaneBuilder &lanes, Lanes x, Lanes y, Index factor) {
  Builder &b = lanes.b;
  return lanes.evaluate(b.getAffineDimExpr(0) +
                            b.getAffineDimExpr(1) * b.getAffineDimExpr(2),
                        {x, y, factor});
}

/// `number` in as many lanes as `model` has.
static Value spread(Builder &b, Index number, Value model) {
  auto type = dyn_cast<VectorType>(model.getType());
  return type ? b.createOrFold<vector::BroadcastOp>(type, Value(number))
              : Value(number);
}

ScatterSteps::ScatterSteps(KernelScope &scope, ScatterOp op)
    : scope(scope), b(scope.b), op(op),
      destination(scope.getView(op.getResult())),
      indices(scope.getView(op.getIndices())) {
  for (int64_t dim : op.getIndexDims()) {
    std::optional<int64_t> along = op.findUpdateDim(dim);
    Index size = destination.sizes[dim];
    Index extent =
        along ? scope.getView(op.getUpdates()).sizes[*along] : Index(b, 1);
    components.push_back(
        {size, extent, destination.strides[dim], (size - extent + 1).max(0)});
  }
}

bool ScatterSteps::hasKeys() const {
  return llvm::any_of(components, [](const Component &component) {
    return component.extent.is(1);
  });
}

Value ScatterSteps::canFit() const {
  Index least(b, 1);
  for (const Component &component : components)
    least = least.min(component.limit);
  return least.equals(1);
}

Index ScatterSteps::countIndexVectors() const {
  return product(b, ArrayRef(indices.sizes).drop_back());
}

Lanes ScatterSteps::findIndexVector(const LaneBuilder &lanes,
                                    ArrayRef<Lanes> point) const {
  Lanes position = Index(b, 0);
  for (auto [dim, size] : llvm::zip(op.getBatchDims(), indices.sizes))
    position = add(lanes, point[dim], position, size);
  return position;
}

Value ScatterSteps::readIndex(const LaneBuilder &lanes, Lanes indexVector,
                              size_t component) const {
  // Any value will do for an element of `tensor.empty`.
  if (!indices.memref)
    return Index(b, 0);
  Lanes address = add(lanes, Index(b, static_cast<int64_t>(component)),
                      indexVector, indices.sizes.back());
  Value given = lanes.load(indices, address).value;
  if (indices.element.isIndex())
    return given;
  return b.create<arith::IndexCastOp>(
      withElement(given.getType(), b.getIndexType()), given);
}

std::pair<Value, Value> ScatterSteps::wrap(Value index,
                                           const Component &component) const {
  using Predicate = arith::CmpIPredicate;
  Value isNegative = b.create<arith::CmpIOp>(Predicate::slt, index,
                                             spread(b, Index(b, 0), index));
  Value start = b.create<arith::SelectOp>(
      isNegative,
      b.create<arith::AddIOp>(index, spread(b, component.size, index)), index);
  return {start, b.create<arith::CmpIOp>(Predicate::ult, start,
                                         spread(b, component.limit, index))};
}

ScatterSteps::Start ScatterSteps::readStart(const LaneBuilder &lanes,
                                            Lanes indexVector) const {
  Value always = b.create<arith::ConstantOp>(b.getBoolAttr(true));
  Start result{Index(b, 0), always, Index(b, 0)};
  for (auto [position, component] : llvm::enumerate(components)) {
    auto [start, isInRange] =
        wrap(readIndex(lanes, indexVector, position), component);
    result.isInRange =
        position == 0 ? isInRange : both(b, result.isInRange.value, isInRange);
    result.offset = add(lanes, result.offset, start, component.stride);
    if (component.extent.is(1))
      result.key = add(lanes, result.key, start, component.stride);
  }
  return result;
}

void ScatterSteps::check(Index indexVector) const {
  for (auto [position, component] : llvm::enumerate(components)) {
    Value index = readIndex(LaneBuilder(b, 1), indexVector, position);
    Value isInRange = wrap(index, component).second;
    b.setLoc(op.getLoc());
    when(b, component.extent.equals(1), [&] {
      b.create<RequireOp>(isInRange, CheckIndexOp::kMessage,
                          Values{index, component.size});
    });
    if (!component.extent.is(1))
      b.create<RequireOp>(isInRange, ScatterOp::kWindowMessage,
                          Values{index, component.extent, component.size});
  }
}

Lanes ScatterSteps::computeUpdate(const LaneBuilder &lanes,
                                  ArrayRef<Lanes> point) {
  return scope.evaluate(
      lanes, op.getUpdates().getDefiningOp<linalg::GenericOp>(), point)[0];
}

Lanes ScatterSteps::getAddress(const LaneBuilder &lanes, Lanes offset,
                               ArrayRef<Lanes> point) const {
  for (auto [index, dim] : llvm::zip_equal(point, op.getUpdateDims()))
    if (dim != -1)
      offset = add(lanes, offset, index, destination.strides[dim]);
  return offset;
}

void ScatterSteps::write(const LaneBuilder &lanes, Lanes address,
                         Lanes update) {
  Block &combiner = op.getCombiner().front();
  Lanes old = combiner.getArgument(0).use_empty()
                  ? update
                  : lanes.load(destination, address);
  lanes.store(destination, address,
              scope.evaluate(lanes, combiner, {old, update})[0]);
}

} // namespace tercet
