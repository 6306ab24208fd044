#include "compiler/devices/ViewPieces.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {
namespace {

/// A range of the first dimension of a group is a range of the whole group, if
/// the others are static.
class Reshape {
public:
  explicit Reshape(Operation *op)
      : isCollapse(isa<tensor::CollapseShapeOp>(op)),
        groups(isCollapse
                   ? cast<tensor::CollapseShapeOp>(op).getReassociationIndices()
                   : cast<tensor::ExpandShapeOp>(op).getReassociationIndices()),
        fine(cast<ShapedType>(isCollapse ? op->getOperand(0).getType()
                                         : op->getResult(0).getType())
                 .getShape()) {}

  /// Turns a dimension of the source and a range of it into the result's.
  bool convert(unsigned &dimension, Range &range) const {
    const auto *group =
        isCollapse ? llvm::find_if(groups,
                                   [&](const auto &each) {
                                     return llvm::is_contained(each, dimension);
                                   })
                   : &groups[dimension];
    if (group == groups.end())
      return false;
    ArrayRef<int64_t> members = *group;
    while (members.size() > 1 && fine[members.front()] == 1)
      members = members.drop_front();
    int64_t inner = 1;
    for (int64_t member : members.drop_front()) {
      if (fine[member] <= 0)
        return false;
      inner *= fine[member];
    }

    if (isCollapse) {
      if (dimension != members.front())
        return false;
      dimension = group - groups.begin();
      range = {range.start * inner, range.size * inner, range.share};
      if (range.share)
        range.share->granule *= inner;
      return true;
    }
    dimension = members.front();
    if (range.share && range.share->granule % inner == 0)
      range.share->granule /= inner;
    else if (range.start.isMultipleOf(inner) && range.size.isMultipleOf(inner))
      range.share.reset();
    else
      return false;
    range = {range.start / inner, range.size / inner, range.share};
    return true;
  }

  Value apply(Builder &b, Value piece, const Box &box) const {
    RankedTensorType type = getType(box, piece);
    if (isCollapse)
      return b.createOrFold<tensor::CastOp>(
          type, b.create<tensor::CollapseShapeOp>(piece, groups));
    return b.create<tensor::ExpandShapeOp>(
        type,
        b.createOrFold<tensor::CastOp>(
            tensor::CollapseShapeOp::inferCollapsedType(type, groups), piece),
        groups, llvm::map_to_vector(box, [](const Range &range) {
          return range.size.getFoldResult();
        }));
  }

private:
  bool isCollapse;
  SmallVector<ReassociationIndices> groups;
  ArrayRef<int64_t> fine;
};

} // namespace

std::optional<Layout> viewPieces(Builder &b, Operation *view,
                                 const Layout &source) {
  Layout layout = source;
  if (isa<tensor::CastOp>(view))
    return layout;

  Reshape reshape(view);
  for (Cuts::Axis &axis : layout.cuts.axes) {
    unsigned position = axis.position;
    for (Range &range : axis.ranges)
      if (!reshape.convert(axis.position = position, range))
        return std::nullopt;
  }
  Box whole = getWholeBox(b, view->getResult(0));
  for (Layout::Piece &piece : layout.pieces) {
    Box box = whole;
    for (unsigned each = 0; each < piece.box.size(); ++each) {
      unsigned dimension = each;
      Range range = piece.box[each];
      if (range.isWhole())
        continue;
      if (!reshape.convert(dimension, range))
        return std::nullopt;
      box[dimension] = range;
    }
    PinScope scope(b, piece.device);
    piece = {box, reshape.apply(b, piece.value, box), piece.device};
  }
  return layout;
}

} // namespace tercet
