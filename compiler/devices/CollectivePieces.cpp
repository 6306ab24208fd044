// Finds the requests for pieces that one collective can meet.

#include "compiler/devices/Pieces.h"
#include "compiler/ir/Collectives.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

/// The dimensions in which `box` is not all of `whole`.
static SmallVector<unsigned> findCutDimensions(const Box &box,
                                               const Box &whole) {
  SmallVector<unsigned> dimensions;
  for (auto [dimension, range, all] : llvm::enumerate(box, whole))
    if (!range.isSame(all))
      dimensions.push_back(dimension);
  return dimensions;
}

/// `whole`, narrowed along a static dimension to one of `count` equal parts.
static Box takePart(Box whole, unsigned dimension, size_t part, size_t count) {
  whole[dimension] =
      Range::cut(whole[dimension].size, static_cast<int64_t>(count), 1)[part];
  return whole;
}

Value Pieces::collect(Value tensor, const Layout &layout, const Box &box,
                      int64_t device) {
  auto devices =
      llvm::map_to_vector(layout.pieces, std::mem_fn(&Layout::Piece::device));
  if (!usesCollectives || !std::ranges::is_permutation(devices, askers) ||
      !llvm::is_contained(devices, device))
    return {};
  Box whole = getWholeBox(b, tensor);
  RankedTensorType type = getType(whole, tensor);
  Collectives collectives(b, devices);
  SmallVector<unsigned> held =
                            findCutDimensions(layout.pieces.front().box, whole),
                        wanted = findCutDimensions(box, whole);
  if (!collectives.canMove(type) || held.size() != (layout.combine ? 0 : 1) ||
      wanted.size() > 1 || (!held.empty() && held == wanted) ||
      !llvm::all_of(llvm::concat<unsigned>(held, wanted),
                    [&](unsigned dimension) {
                      return collectives.canDivide(type, dimension);
                    }))
    return {};

  auto getBox = [&](ArrayRef<unsigned> cut, size_t member) {
    return cut.empty() ? whole
                       : takePart(whole, cut.front(), member, devices.size());
  };
  size_t own = llvm::find(devices, device) - devices.begin();
  Values sources;
  for (auto [member, piece] : llvm::enumerate(layout.pieces)) {
    if (!isSame(piece.box, getBox(held, member)))
      return {};
    sources.push_back(piece.value);
  }
  if (!isSame(box, getBox(wanted, own)) ||
      (layout.combine && wanted.empty() && !collectives.canAllReduce(type)))
    return {};
  // A piece's own type may say less of its sizes than its box does.
  for (auto [member, source] : llvm::enumerate(sources))
    source = b.createOrFold<tensor::CastOp>(
        getType(getBox(held, member), tensor), source);

  Values parts;
  if (layout.combine)
    parts = wanted.empty()
                ? collectives.allReduce(sources, layout.combine)
                : collectives.reduceScatter(sources, wanted[0], layout.combine);
  else
    parts = wanted.empty() ? collectives.allGather(sources, held[0])
                           : collectives.allToAll(sources, held[0], wanted[0]);
  for (auto [member, part, each] : llvm::enumerate(parts, devices))
    fetched[tensor].push_back(
        {getBox(wanted, member), each, b.getInsertionBlock(), part});
  return parts[own];
}

} // namespace tercet
