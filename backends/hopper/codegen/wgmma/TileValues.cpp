#include "backends/hopper/codegen/wgmma/TileValues.h"

using namespace mlir;

namespace tercet::hopper {

TileValues::TileValues(Builder &b, const Tiling &tiling,
                       const gpu::Point &origin, int side,
                       const Distribution &distribution)
    : b(b), tiling(tiling), origin(origin), side(side),
      layout(LayoutAttr::of(b.getContext(), distribution.places,
                            distribution.threads)) {}

RankedTensorType TileValues::getType(Type element) const {
  return RankedTensorType::get({tiling.feeds[side].lines, tiling.depth},
                               element, layout);
}

const Feed *TileValues::findFeed(OpOperand *input) const {
  for (const Feed &feed : tiling.feeds)
    if (feed.side == side && feed.input == input)
      return &feed;
  return nullptr;
}

void TileValues::prepare(Value value) {
  SetVector<Value> parts;
  parts.insert(value);
  for (size_t next = 0; next < parts.size(); ++next) {
    Value part = parts[next];
    if (llvm::none_of(findInputs(part),
                      [&](OpOperand *input) { return findFeed(input); }))
      get(part);
    else if (Operation *op = part.getDefiningOp())
      parts.insert_range(op->getOperands());
  }
}

TileValues TileValues::enterStage(Bits address) const {
  TileValues copy = *this;
  copy.stage = address;
  return copy;
}

Value TileValues::getArgument(OpOperand *input) const {
  return tiling.matmul.shape.stage.root.getMatchingBlockArgument(input);
}

void TileValues::read(OpOperand *input, Bits address, int64_t bits,
                      const gpu::LinearMap &slots) {
  Value argument = getArgument(input);
  built[argument] = b.create<ReadOp>(getType(argument.getType()), address, bits,
                                     slots.getBases());
}

void TileValues::assemble(OpOperand *input, ValueRange ofRows) {
  built[getArgument(input)] =
      b.create<AssembleOp>(getType(ofRows[0].getType()), ofRows,
                           llvm::map_to_vector(layout.getPlaces().asArrayRef(),
                                               [&](int64_t index) -> int64_t {
                                                 return index >= tiling.depth;
                                               }));
}

Value TileValues::get(Value value) {
  if (Value found = built.lookup(value))
    return found;
  SmallVector<OpOperand *> inputs = findInputs(value);
  Operation *op = value.getDefiningOp();
  Value tile;
  if (llvm::none_of(inputs, [&](OpOperand *input) {
        return findFeed(input) ||
               (side == kA && llvm::is_contained(tiling.rowValues, input));
      })) {
    tile = b.create<tensor::SplatOp>(
        getType(value.getType()),
        tiling.matmul.evaluate(LaneBuilder(b, 1), value, origin), ValueRange());
  } else if (!op) {
    const Feed *feed = findFeed(inputs.front());
    read(feed->input, Bits(b, stage) + feed->start, feed->bits, feed->slots);
    tile = built[value];
  } else {
    Values operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return get(operand); });
    Operation *clone = b.clone(*op);
    clone->setOperands(operands);
    for (Value result : clone->getResults())
      result.setType(getType(result.getType()));
    tile = clone->getResult(cast<OpResult>(value).getResultNumber());
  }
  return built[value] = tile;
}

Value TileValues::extract(Value tile, int64_t line, int64_t k) const {
  return b.create<ExtractOp>(
      getElementTypeOrSelf(tile), tile,
      layout.getPlaceMap().solve(line * tiling.depth + k).value());
}

} // namespace tercet::hopper
