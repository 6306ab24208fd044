#include "compiler/devices/Pieces.h"

#include "compiler/devices/GenericPiece.h"
#include "compiler/graph/Recipe.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

/// A request that meets more pieces than this goes through one device, so that
/// ops grow with the devices and not with their square.
static constexpr Threshold kMaxDirectPieces{"direct pieces", 4, 1};
static constexpr Threshold kMaxDeferredDepth{"deferred depth", 8, 1};

Value createEmpty(Builder &b, const Box &box, Value like) {
  return createEmpty(
      b, getType(box, like),
      llvm::map_to_vector(box, [](const Range &range) { return range.size; }));
}

void Pieces::define(Value tensor, Layout layout) {
  layouts[tensor] = std::make_unique<Layout>(std::move(layout));
}

const Layout *Pieces::find(Value tensor) const {
  auto found = layouts.find(tensor);
  return found == layouts.end() ? nullptr : found->second.get();
}

std::optional<int64_t> Pieces::findHome(Value tensor) const {
  if (const Layout *layout = find(tensor))
    return layout->pieces.front().device;
  return deferred.lookup(tensor).home;
}

bool Pieces::isDispersed(Value tensor) const {
  return findHome(tensor).has_value();
}

bool Pieces::isInScope(const Fetched &earlier) const {
  return earlier.block->getParent()->isAncestor(
      b.getInsertionBlock()->getParent());
}

bool Pieces::isGathered(Value tensor) const {
  auto found = fetched.find(tensor);
  return found != fetched.end() &&
         llvm::any_of(found->second, [&](const Fetched &earlier) {
           return isInScope(earlier) &&
                  llvm::all_of(earlier.box, std::mem_fn(&Range::isWhole));
         });
}

bool Pieces::defer(GenericOp op) {
  Deferred state;
  op.walk([&](Operation *step) {
    for (Value operand : step->getOperands()) {
      if (auto source = deferred.find(operand); source != deferred.end())
        state.depth = std::max(state.depth, source->second.depth + 1);
      if (!state.home)
        state.home = findHome(operand);
    }
  });
  if (state.depth > kMaxDeferredDepth.get(b.getContext()))
    return false;
  deferred[op.getResult(0)] = state;
  return true;
}

Value Pieces::fetchWhole(Value tensor, std::optional<int64_t> device) {
  Value whole = fetch(tensor, getWholeBox(b, tensor),
                      device.value_or(findHome(tensor).value_or(0)));
  return b.createOrFold<tensor::CastOp>(tensor.getType(), whole);
}

Value Pieces::fetch(Value tensor, const Box &box, int64_t device) {
  auto fit = [&](Value value) {
    return b.createOrFold<tensor::CastOp>(getType(box, tensor), value);
  };
  for (const Fetched &earlier : fetched[tensor])
    if (earlier.device == device && isInScope(earlier) &&
        isSame(earlier.box, box))
      return fit(earlier.value);

  OpBuilder::InsertionGuard guard(b);
  // What a loop reads of a tensor from outside is made once.
  if (Block *home = tensor.getParentBlock();
      home != b.getInsertionBlock() && isStatic(box))
    b.setInsertionPoint(
        home->findAncestorOpInBlock(*b.getInsertionBlock()->getParentOp()));
  Value value = fit(build(tensor, box, device));
  fetched[tensor].push_back({box, device, b.getInsertionBlock(), value});
  return value;
}

static ElementsAttr sliceWeight(Value tensor, const Box &box) {
  auto type = cast<RankedTensorType>(tensor.getType());
  ElementsAttr weight = findWeight(tensor);
  if (!weight || !isStatic(box) || !type.hasStaticShape())
    return {};
  RankedTensorType part = getType(box, tensor);
  if (auto splat = dyn_cast<SplatElementsAttr>(weight))
    return splat.resizeSplat(part);
  SmallVector<AffineExpr> indices;
  for (auto [dimension, range] : llvm::enumerate(box))
    indices.push_back(getAffineDimExpr(dimension, type.getContext()) +
                      range.start.getConstant().value_or(0));
  return gatherConstant(
      reshapeConstant(weight, type),
      AffineMap::get(box.size(), 0, indices, type.getContext()),
      part.getShape());
}

Value Pieces::build(Value tensor, const Box &box, int64_t device) {
  // Upstream refuses to slice a dimension whose static size is 0.
  if (isEmpty(box) || tensor.getDefiningOp<tensor::EmptyOp>() ||
      llvm::is_contained(cast<ShapedType>(tensor.getType()).getShape(), 0))
    return createEmpty(b, box, tensor);
  if (const Layout *layout = find(tensor)) {
    Value part = collect(tensor, *layout, box, device);
    return part ? part : assemble(tensor, *layout, box, device);
  }
  Box whole = getWholeBox(b, tensor);
  if (isSame(box, whole) && !isDispersed(tensor))
    return tensor;
  if (ElementsAttr part = sliceWeight(tensor, box))
    return b.create<arith::ConstantOp>(cast<TypedAttr>(part));
  if (!deferred.contains(tensor))
    return slice(tensor, whole, box);

  auto op = tensor.getDefiningOp<GenericOp>();
  for (auto [loop, range] : llvm::enumerate(box))
    if (std::optional<int64_t> period = findPeriod(op, loop);
        !range.isSame(whole[loop]) &&
        (!period || !range.startsAtMultipleOf(*period)))
      return slice(fetch(tensor, whole, device), whole, box);
  return buildPiece(*this, op, box, device)->getResult(0);
}

static SmallVector<OpFoldResult> getOffsets(const Box &outer,
                                            const Box &inner) {
  SmallVector<OpFoldResult> offsets;
  for (auto [around, range] : llvm::zip_equal(outer, inner))
    offsets.push_back(
        (range.isSame(around) ? range.start * 0 : range.start - around.start)
            .getFoldResult());
  return offsets;
}

static SmallVector<OpFoldResult> getSizes(const Box &box) {
  return llvm::map_to_vector(
      box, [](const Range &range) { return range.size.getFoldResult(); });
}

/// `tensor` holds the part `held` of something.
Value Pieces::slice(Value tensor, const Box &held, const Box &wanted) {
  if (isSame(held, wanted))
    return b.createOrFold<tensor::CastOp>(getType(wanted, tensor), tensor);
  PinScope scope(b, kBesideOperand);
  return b.create<tensor::ExtractSliceOp>(
      tensor, getOffsets(held, wanted), getSizes(wanted),
      SmallVector<OpFoldResult>(held.size(), b.getIndexAttr(1)));
}

Value Pieces::assemble(Value tensor, const Layout &layout, const Box &box,
                       int64_t device) {
  // The terms of each piece that the box may meet.
  SmallVector<SmallVector<const Layout::Piece *>> met;
  size_t terms = 0;
  for (const Layout::Piece &piece : layout.pieces) {
    if (llvm::any_of(llvm::zip_equal(piece.box, box), [](auto ranges) {
          return std::get<0>(ranges).isApart(std::get<1>(ranges));
        }))
      continue;
    auto *same = llvm::find_if(met, [&](const auto &others) {
      return layout.combine && isSame(others.front()->box, piece.box);
    });
    (same == met.end() ? met.emplace_back() : *same).push_back(&piece);
    ++terms;
  }
  Box whole = getWholeBox(b, tensor);
  int64_t home = layout.pieces.front().device;
  if (std::cmp_greater(terms, kMaxDirectPieces.get(b.getContext())) &&
      (device != home || !isSame(box, whole)))
    return slice(fetch(tensor, whole, home), whole, box);

  PinScope scope(b, device);
  Value result = createEmpty(b, box, tensor);
  for (ArrayRef<const Layout::Piece *> group : met) {
    const Box &held = group.front()->box;
    Box common;
    for (auto [wanted, range] : llvm::zip_equal(box, held))
      common.push_back(wanted.intersect(range));
    if (isEmpty(common))
      continue;
    Value part = slice(group.front()->value, held, common);
    for (const Layout::Piece *term : group.drop_front()) {
      Value next = slice(term->value, held, common);
      part = mapElements(b, createEmpty(b, common, tensor), {part, next},
                         [&](ValueRange elements) {
                           return layout.combine(b, elements[0], elements[1]);
                         });
    }
    if (isSame(common, box))
      return part;
    auto insert = b.create<tensor::InsertSliceOp>(
        part, result, getOffsets(box, common), getSizes(common),
        SmallVector<OpFoldResult>(box.size(), b.getIndexAttr(1)));
    pin(insert, device);
    result = insert;
  }
  return result;
}

} // namespace tercet
