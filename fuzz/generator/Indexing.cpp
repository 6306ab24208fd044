// Steps whose positions are data.

#include "compiler/ir/Ops.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

enum class Spread : uint8_t {
  Anywhere,
  Duplicates,
  Negative,
  OutOfRange,
  Unique
};

/// A dimension that is indexed, by windows of `extent`.
struct Target {
  Dim size;
  Dim extent;
};

/// Index vectors, with one component for each of `targets`.
Node addIndices(Draft &draft, Dims dims, ArrayRef<Target> targets,
                Spread spread) {
  constexpr std::array kNames = {"anywhere", "duplicate", "negative",
                                 "out of range", "unique"};
  draft.note("indices", kNames[static_cast<size_t>(spread)]);
  draft.mayFail |= spread == Spread::OutOfRange;
  Type type = draft.b.getIntegerType(draft.choose.among({64, 32}));
  dims.push_back(Dim::fix(std::ssize(targets)));
  int64_t count = countElements(dims);
  return draft.addLeaf(
      type, dims,
      [=, targets = SmallVector<Target>(targets)](
          Random &random, size_t call, int64_t position) -> uint64_t {
        auto [size, extent] = targets[position % targets.size()];
        // A constant has to suit every call.
        int64_t length = call < kCalls ? size.sizes[call] : size.getLeast();
        int64_t starts = std::max<int64_t>(
            length - (call < kCalls ? extent.sizes[call] : extent.getMost()) +
                1,
            1);
        if (spread == Spread::Unique)
          return starts - 1 - position;
        auto index =
            static_cast<int64_t>(random() % (spread == Spread::Duplicates
                                                 ? std::min<int64_t>(starts, 3)
                                                 : starts));
        if (spread == Spread::Negative && call < kCalls && random() % 2)
          return index - length;
        if (spread == Spread::OutOfRange && call > 0 && random() % count < 2) {
          std::array<int64_t, 4> outside = {starts, length, -length - 1,
                                            INT32_MAX};
          return outside[random() % outside.size()];
        }
        return index;
      });
}

Spread chooseSpread(Draft &draft) {
  return draft.choose.among({Spread::Anywhere, Spread::Duplicates,
                             Spread::Negative, Spread::Duplicates,
                             Spread::OutOfRange});
}

} // namespace

Node addGather(Draft &draft, Node x) {
  Builder &b = draft.b;
  int64_t axis = draft.choose.below(x.getRank());
  Dims dims = x.dims;
  dims[axis] = Dim::fix(1);
  dims[axis] = draft.chooseDim(draft.limits.elements / countElements(dims));
  Node indices = addIndices(draft, {dims[axis]}, {{x.dims[axis], Dim::fix(1)}},
                            chooseSpread(draft));
  Value size = draft.getSize(x, axis);
  return draft.map(
      {{indices, {b.getAffineDimExpr(axis), b.getAffineConstantExpr(0)}}},
      x.getElement(), dims, [&](ValueRange in) {
        Values point;
        for (int64_t dimension = 0; dimension < x.getRank(); ++dimension)
          point.push_back(b.create<linalg::IndexOp>(dimension));
        point[axis] = b.create<CheckIndexOp>(
            b.create<arith::IndexCastOp>(b.getIndexType(), in[0]), size,
            /*wrap=*/true);
        return b.create<tensor::ExtractOp>(x.value, point);
      });
}

Node addScatter(Draft &draft, Node x) {
  Builder &b = draft.b;
  SmallVector<int64_t> indexed(
      llvm::to_vector_of<int64_t>(draft.chooseOrder(x.getRank())));
  indexed.truncate(1 + draft.choose.below(x.getRank()) * draft.choose.oneIn(3));

  // Each dimension of the destination may have one of the updates that steps
  // along it, which is either part of the window or has indices of its own.
  Dims dims;
  SmallVector<int64_t> steps;
  SmallVector<int64_t> batch;
  SmallVector<Target> targets(indexed.size());
  for (int64_t dimension = 0; dimension < x.getRank(); ++dimension) {
    Dim size = x.dims[dimension];
    auto *component = llvm::find(indexed, dimension);
    bool isIndexed = component != indexed.end();
    bool hasWindow = isIndexed ? draft.choose.oneIn(4) : true;
    Dim extent = Dim::fix(1);
    if (hasWindow && (isIndexed || draft.choose.oneIn(4)))
      extent = size.getLeast() > 0 ? draft.chooseDim(size.getLeast()) : size;
    else if (hasWindow)
      extent = size;
    if (isIndexed)
      targets[component - indexed.begin()] = {size, extent};
    else if (draft.choose.oneIn(4))
      batch.push_back(std::ssize(dims));
    if (hasWindow) {
      dims.push_back(extent);
      steps.push_back(dimension);
    }
  }
  int64_t place = draft.choose.below(std::ssize(dims) + 1);
  Dim count = draft.chooseDim(draft.limits.elements / countElements(dims));
  dims.insert(dims.begin() + place, count);
  steps.insert(steps.begin() + place, -1);
  for (int64_t &dimension : batch)
    dimension += dimension >= place;
  batch.insert(llvm::lower_bound(batch, place), place);

  bool isUnique = draft.choose.oneIn(3) && batch.size() == 1 &&
                  targets.size() == 1 && targets[0].extent == Dim::fix(1) &&
                  count.getMost() <= targets[0].size.getLeast();
  Node indices = addIndices(
      draft, llvm::map_to_vector(batch, [&](int64_t i) { return dims[i]; }),
      targets, isUnique ? Spread::Unique : chooseSpread(draft));
  Node updates = draft.obtain(x.getElement(), dims);
  if (draft.choose.oneIn(3))
    updates = addBinary(draft, updates);
  auto op =
      b.create<ScatterOp>(updates.value, x.value, indices.value, batch, indexed,
                          steps, isUnique, draft.choose.oneIn(3));
  if (draft.choose.oneIn(2)) {
    OpBuilder::InsertionGuard guard(b);
    Block *body =
        b.createBlock(&op.getCombiner(), {}, {x.getElement(), x.getElement()},
                      {b.getLoc(), b.getLoc()});
    b.create<YieldOp>(
        combine(draft, body->getArgument(0), body->getArgument(1)));
  }
  return {op, x.dims};
}

Node addRowScatter(Draft &draft, Node x) {
  if (x.getRank() != 2)
    return addScatter(draft, x);
  Builder &b = draft.b;
  Dim count = draft.chooseDim(draft.limits.elements / countElements(x.dims[1]));
  Node rows = addIndices(draft, {count}, {{x.dims[0], Dim::fix(1)}},
                         chooseSpread(draft));
  Dims dims = {count, x.dims[1]};
  Type type = rows.getElement();
  Node column{b.create<tensor::CollapseShapeOp>(rows.value, pairUp(2, 0)),
              {count}};
  Node each = draft.map(draft.whole(column), type, dims,
                        [](ValueRange in) { return in[0]; });
  Value vectors = b.create<tensor::ExpandShapeOp>(
      draft.getType(type, {count, x.dims[1], Dim::fix(1)}), each.value,
      pairUp(3, 1));
  return {b.create<ScatterOp>(draft.obtain(x.getElement(), dims).value, x.value,
                              vectors, ArrayRef<int64_t>{0, 1},
                              ArrayRef<int64_t>{0}, ArrayRef<int64_t>{-1, 1},
                              false, draft.choose.oneIn(3)),
          x.dims};
}

Node addReadAfterUpdate(Draft &draft, Node x) {
  Node before =
      draft.choose.oneIn(2) ? x : draft.addLeaf(x.getElement(), x.dims);
  Node after =
      draft.choose.oneIn(3) ? addSliceUpdate(draft, x) : addScatter(draft, x);
  return draft.map({draft.whole(after), draft.whole(before)}, x.getElement(),
                   x.dims,
                   [&](ValueRange in) { return combine(draft, in[0], in[1]); });
}

Node addBoundedScatter(Draft &draft, Node x) {
  Builder &b = draft.b;
  int64_t bound = int64_t{1} << draft.choose.among({53, 31, 17});
  Values sizes;
  for (auto [position, dim] : llvm::enumerate(x.dims))
    if (!dim.isStatic())
      sizes.push_back(b.create<arith::MinUIOp>(
          draft.getSize(x, static_cast<int64_t>(position)), Index(b, bound)));
  Value one = b.create<arith::ConstantOp>(b.getOneAttr(x.getElement()));
  return addScatter(
      draft,
      {b.create<tensor::SplatOp>(one, x.value.getType(), sizes), x.dims});
}

} // namespace tercet::fuzz
