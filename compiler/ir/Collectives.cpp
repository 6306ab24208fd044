#include "compiler/ir/Collectives.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Pinned.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sizes.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

using Tensors = Collectives::Tensors;

/// Up to this many, each device of an all-reduce gets all terms, which takes
/// one round of messages. More take two rounds, in which none sends twice its
/// term.
static constexpr Threshold kMostGatheredTerms{"gathered terms", 4, 1};

static RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

static RankedTensorType withSizes(Value like, ArrayRef<Index> sizes) {
  return typeOf(like).clone(llvm::map_to_vector(sizes, [](Index size) {
    return size.getConstant().value_or(ShapedType::kDynamic);
  }));
}

static SmallVector<OpFoldResult> fold(ArrayRef<Index> sizes) {
  return llvm::map_to_vector(sizes, std::mem_fn(&Index::getFoldResult));
}

/// Of a view between `rank` dimensions and fewer, in which `count` from `first`
/// on are one.
static SmallVector<ReassociationIndices> group(int64_t rank, int64_t first,
                                               int64_t count) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t i = 0; i < rank; ++i)
    (i > first && i < first + count ? groups.back() : groups.emplace_back())
        .push_back(i);
  return groups;
}

static Value expand(Builder &b, Value tensor, ArrayRef<Index> sizes,
                    unsigned first, size_t count) {
  RankedTensorType type = withSizes(tensor, sizes);
  auto groups = group(type.getRank(), first, static_cast<int64_t>(count));
  tensor = b.createOrFold<tensor::CastOp>(
      tensor::CollapseShapeOp::inferCollapsedType(type, groups), tensor);
  return count == 1 ? tensor
                    : b.create<tensor::ExpandShapeOp>(type, tensor, groups,
                                                      fold(sizes));
}

static Value collapse(Builder &b, Value tensor, unsigned first, int64_t count) {
  return count == 1
             ? tensor
             : b.create<tensor::CollapseShapeOp>(
                   tensor, group(typeOf(tensor).getRank(), first, count));
}

static Value moveDimension(Builder &b, Value tensor, unsigned from,
                           unsigned to) {
  if (from == to)
    return tensor;
  auto order = llvm::to_vector(llvm::seq(typeOf(tensor).getRank()));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  auto sizes = llvm::map_to_vector(
      order, [&](int64_t each) { return getSize(b, tensor, each); });
  auto type = typeOf(tensor).clone(llvm::map_to_vector(
      order, [&](int64_t each) { return typeOf(tensor).getDimSize(each); }));
  return b
      .create<linalg::TransposeOp>(tensor, createEmpty(b, type, sizes), order)
      ->getResult(0);
}

bool Collectives::isFew() const {
  return std::ssize(devices) <= kMostGatheredTerms.get(b.getContext());
}

bool Collectives::canMove(RankedTensorType type) const {
  return devices.size() > 1 && getStorageBits(type.getElementType()) >= 8 &&
         !llvm::is_contained(type.getShape(), 0) &&
         llvm::all_of(devices, [&](int64_t device) {
           return llvm::count(devices, device) == 1;
         });
}

bool Collectives::canDivide(RankedTensorType type, unsigned axis) const {
  return !type.isDynamicDim(axis) &&
         type.getDimSize(axis) % std::ssize(devices) == 0;
}

bool Collectives::canAllReduce(RankedTensorType type) const {
  return canMove(type) &&
         (isFew() || llvm::any_of(llvm::seq(type.getRank()), [&](int64_t axis) {
            return canDivide(type, axis);
          }));
}

Tensors Collectives::onEach(ValueRange tensors,
                            function_ref<Value(Value)> build) {
  Tensors results;
  for (auto [tensor, device] : llvm::zip_equal(tensors, devices)) {
    PinScope scope(b, device);
    results.push_back(build(tensor));
  }
  return results;
}

Tensors Collectives::exchange(StringRef kind, ValueRange sources) {
  RankedTensorType type = typeOf(sources.front());
  Tensors alike = onEach(sources, [&](Value source) {
    return b.createOrFold<tensor::CastOp>(type, source);
  });
  SmallVector<int64_t> shape(type.getShape());
  if (!CollectiveOp::scatters(kind))
    shape.insert(shape.begin(), std::ssize(devices));
  return b
      .create<CollectiveOp>(
          SmallVector<Type>(devices.size(), type.clone(shape)), kind, alike,
          devices)
      .getStacks();
}

/// Gives each tensor a row for each device, with its part along `axis`.
Tensors Collectives::stack(ValueRange tensors, unsigned axis) {
  return onEach(tensors, [&](Value tensor) {
    SmallVector<Index> sizes = getSizes(b, tensor);
    sizes[axis] = sizes[axis] / std::ssize(devices);
    sizes.insert(sizes.begin() + axis, Index(b, std::ssize(devices)));
    return moveDimension(b, expand(b, tensor, sizes, axis, 2), axis, 0);
  });
}

Tensors Collectives::unstack(ValueRange stacks, unsigned axis) {
  return onEach(stacks, [&](Value rows) {
    return collapse(b, moveDimension(b, rows, 0, axis), axis, 2);
  });
}

Tensors Collectives::addUp(ValueRange stacks, Combine combine) {
  return onEach(stacks, [&](Value rows) {
    RankedTensorType type =
        typeOf(rows).clone(typeOf(rows).getShape().drop_front());
    SmallVector<Index> sizes = getSizes(b, rows);
    SmallVector<OpFoldResult> starts(sizes.size(), b.getIndexAttr(0)),
        steps(sizes.size(), b.getIndexAttr(1)), counts = {steps[0]};
    for (auto [extent, size] :
         llvm::zip_equal(type.getShape(), ArrayRef(sizes).drop_front()))
      counts.push_back(ShapedType::isDynamic(extent) ? OpFoldResult(Value(size))
                                                     : size.getFoldResult());
    Values terms;
    for (int64_t row = 0; row < std::ssize(devices); ++row) {
      starts[0] = b.getIndexAttr(row);
      terms.push_back(
          b.create<tensor::ExtractSliceOp>(type, rows, starts, counts, steps));
    }
    return mapElements(b, createEmpty(b, type, ArrayRef(sizes).drop_front()),
                       terms, [&](ValueRange elements) {
                         Value sum = elements.front();
                         for (Value element : elements.drop_front())
                           sum = combine(b, sum, element);
                         return sum;
                       });
  });
}

Tensors Collectives::allGather(ValueRange shards, unsigned axis) {
  return unstack(exchange("all-gather", shards), axis);
}

Tensors Collectives::allToAll(ValueRange shards, unsigned axis,
                              unsigned divided) {
  return unstack(exchange("all-to-all", stack(shards, divided)), axis);
}

Tensors Collectives::reduceScatter(ValueRange terms, unsigned divided,
                                   Combine combine) {
  return addUp(exchange("reduce-scatter", stack(terms, divided)), combine);
}

Tensors Collectives::allReduce(ValueRange terms, Combine combine) {
  if (isFew())
    return addUp(exchange("all-reduce", terms), combine);
  // As one row, the terms are divided with no copy.
  RankedTensorType type = typeOf(terms.front());
  SmallVector<Index> sizes = getSizes(b, terms.front());
  Tensors rows = onEach(
      terms, [&](Value term) { return collapse(b, term, 0, type.getRank()); });
  return onEach(allGather(reduceScatter(rows, 0, combine), 0), [&](Value sum) {
    return b.createOrFold<tensor::CastOp>(
        type, expand(b, sum, sizes, 0, sizes.size()));
  });
}

} // namespace tercet
