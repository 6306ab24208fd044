// Steps that only move elements.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

struct Slice {
  SmallVector<OpFoldResult> offsets;
  SmallVector<OpFoldResult> sizes;
  SmallVector<OpFoldResult> strides;
  Dims dims;
};

/// Upstream refuses a static offset at the end, even for an empty slice.
bool isSliceable(const Node &x) {
  return !llvm::is_contained(x.dims, Dim::fix(0));
}

Slice chooseSlice(Draft &draft, const Node &x) {
  Slice slice;
  for (auto [position, dim] : llvm::enumerate(x.dims)) {
    // An offset of -1 stands for the size modulo 3.
    int64_t offset = std::min<int64_t>(
        draft.choose.among({0, 1, 0, 3, 2, 8, 16, -1}), dim.getLeast());
    int64_t stride = draft.choose.among({1, 1, 1, 2, 3});
    int64_t cut = draft.choose.oneIn(4);
    auto getOffset = [&](auto size) { return size % 3; };
    Index size = draft.getSize(x, static_cast<int64_t>(position));
    Index first = offset < 0 ? getOffset(size) : Index(draft.b, offset);
    Index count = (size - first - cut).max(0).ceilDiv(stride);
    Dim kept = draft.derive(dim.isStatic(), [&](size_t call) {
      int64_t whole = dim.sizes[call];
      int64_t rest = whole - (offset < 0 ? getOffset(whole) : offset) - cut;
      return llvm::divideCeilSigned(std::max<int64_t>(rest, 0), stride);
    });
    if (dim.isStatic() && kept.getMost() == 0)
      first = Index(draft.b, 0);
    slice.offsets.push_back(first.getFoldResult());
    slice.sizes.push_back(dim.isStatic() ? count.getFoldResult()
                                         : Value(count));
    slice.strides.push_back(draft.b.getIndexAttr(stride));
    slice.dims.push_back(kept);
    draft.sizes.emplace_back(kept, count);
  }
  return slice;
}

Node extract(Draft &draft, const Node &x, const Slice &slice) {
  return {draft.b.create<tensor::ExtractSliceOp>(
              draft.getType(x.getElement(), slice.dims), x.value, slice.offsets,
              slice.sizes, slice.strides),
          slice.dims};
}

} // namespace

SmallVector<ReassociationIndices> pairUp(int64_t rank, int64_t first) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dimension = 0; dimension < rank; ++dimension) {
    if (dimension != first + 1)
      groups.emplace_back();
    groups.back().push_back(dimension);
  }
  return groups;
}

Node addSlice(Draft &draft, Node x) {
  if (!isSliceable(x))
    return addUnary(draft, x);
  Slice slice = chooseSlice(draft, x);
  // A slice may drop a dimension, of which it takes one element.
  if (x.getRank() > 1 && draft.choose.oneIn(4) &&
      slice.dims[0].getLeast() > 0 && slice.dims[1] != Dim::fix(1)) {
    slice.sizes[0] = draft.b.getIndexAttr(1);
    slice.dims.erase(slice.dims.begin());
  }
  return extract(draft, x, slice);
}

Node addShapeCast(Draft &draft, Node x) {
  int64_t axis = draft.choose.below(x.getRank());
  Dims dims = x.dims;
  dims[axis] = draft.derive(
      false, [&](size_t call) { return x.dims[axis].sizes[call]; });
  Builder &b = draft.b;
  Node loose{
      b.create<tensor::CastOp>(draft.getType(x.getElement(), dims), x.value),
      dims};
  draft.sizes.emplace_back(dims[axis], draft.getSize(loose, axis));
  return {b.create<tensor::CastOp>(x.value.getType(),
                                   addBinary(draft, loose).value),
          x.dims};
}

Node addSliceUpdate(Draft &draft, Node x) {
  if (!isSliceable(x))
    return addUnary(draft, x);
  Slice slice = chooseSlice(draft, x);
  Node part = draft.choose.oneIn(2) ? extract(draft, x, slice)
                                    : draft.addLeaf(x.getElement(), slice.dims);
  if (draft.choose.oneIn(2))
    part = addBinary(draft, part);
  return {draft.b.create<tensor::InsertSliceOp>(
              part.value, x.value, slice.offsets, slice.sizes, slice.strides),
          x.dims};
}

Node addTranspose(Draft &draft, Node x) {
  SmallVector<int64_t> order(llvm::reverse(draft.chooseOrder(x.getRank())));
  return transpose(draft, x, order);
}

Node transpose(Draft &draft, const Node &x, ArrayRef<int64_t> order) {
  Dims dims = llvm::map_to_vector(order, [&](int64_t i) { return x.dims[i]; });
  Value empty = draft.createEmpty(x.getElement(), dims).value;
  return {
      draft.b.create<linalg::TransposeOp>(x.value, empty, order)->getResult(0),
      dims};
}

Node addBroadcast(Draft &draft, Node x) {
  if (x.getRank() > 3)
    return addTranspose(draft, x);
  int64_t position = draft.choose.below(x.getRank() + 1);
  Dims dims = x.dims;
  dims.insert(dims.begin() + position,
              draft.chooseDim(draft.limits.elements / countElements(dims)));
  Node like = draft.addLeaf(x.getElement(), dims);
  return {draft.b.create<linalg::BroadcastOp>(x.value, like.value, position)
              ->getResult(0),
          dims};
}

Node addReshape(Draft &draft, Node x) {
  Dims dims = x.dims;
  if (x.getRank() > 3 || (x.getRank() > 1 && !draft.choose.oneIn(3))) {
    int64_t first = draft.choose.below(x.getRank() - 1);
    Dim outer = dims[first];
    Dim inner = dims[first + 1];
    dims.erase(dims.begin() + first);
    dims[first] =
        draft.derive(outer.isStatic() && inner.isStatic(), [&](size_t call) {
          return outer.sizes[call] * inner.sizes[call];
        });
    return {draft.b.create<tensor::CollapseShapeOp>(
                draft.getType(x.getElement(), dims), x.value,
                pairUp(x.getRank(), first)),
            dims};
  }
  int64_t first = draft.choose.below(x.getRank());
  Dim whole = dims[first];
  int64_t factor = draft.choose.among({2, 3, 4, 16, 32});
  for (int64_t size : whole.sizes)
    factor = std::gcd(factor, size);
  dims[first] = draft.derive(whole.isStatic(), [&](size_t call) {
    return whole.sizes[call] / factor;
  });
  dims.insert(dims.begin() + first + 1, Dim::fix(factor));
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(draft.b, draft.b.getLoc(), x.value);
  sizes[first] = (draft.getSize(x, first) / factor).getFoldResult();
  sizes.insert(sizes.begin() + first + 1, draft.b.getIndexAttr(factor));
  return {draft.b.create<tensor::ExpandShapeOp>(
              draft.getType(x.getElement(), dims), x.value,
              pairUp(x.getRank() + 1, first), sizes),
          dims};
}

Node addPad(Draft &draft, Node x) {
  SmallVector<int64_t> low;
  SmallVector<int64_t> high;
  for (int64_t i = 0; i < x.getRank(); ++i)
    for (SmallVector<int64_t> *side : {&low, &high})
      side->push_back(countElements(x.dims) > draft.limits.elements / 4
                          ? 0
                          : draft.choose.among({0, 1, 0, 2}));
  return pad(draft, x, low, high, draft.b.getOneAttr(x.getElement()));
}

Node pad(Draft &draft, const Node &x, ArrayRef<int64_t> low,
         ArrayRef<int64_t> high, TypedAttr padding) {
  Builder &b = draft.b;
  Dims dims = x.dims;
  for (auto [dim, before, after] : llvm::zip(dims, low, high))
    if (int64_t added = before + after; added > 0)
      dim = draft.derive(dim.isStatic(),
                         [&](size_t call) { return dim.sizes[call] + added; });
  Value value = b.create<arith::ConstantOp>(padding);
  return {b.create<tensor::PadOp>(draft.getType(x.getElement(), dims), x.value,
                                  getAsIndexOpFoldResult(b.getContext(), low),
                                  getAsIndexOpFoldResult(b.getContext(), high),
                                  value),
          dims};
}

Node addConcat(Draft &draft, Node x) {
  int64_t axis = draft.choose.below(x.getRank());
  Dim own = x.dims[axis];
  Dims dims = x.dims;
  dims[axis] = Dim::fix(1);
  int64_t room = draft.limits.elements / countElements(dims) - own.getMost();
  Dim added = draft.choose.oneIn(3) && own.getMost() <= room
                  ? own
                  : draft.chooseDim(room);
  dims[axis] = added;
  Node other = draft.obtain(x.getElement(), dims);
  dims[axis] =
      draft.derive(own.isStatic() && added.isStatic(), [&](size_t call) {
        return own.sizes[call] + added.sizes[call];
      });
  return {draft.b.create<tensor::ConcatOp>(draft.getType(x.getElement(), dims),
                                           axis,
                                           ValueRange{x.value, other.value}),
          dims};
}

} // namespace tercet::fuzz
