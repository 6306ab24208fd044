#include "compiler/devices/Box.h"

#include "compiler/ir/Sizes.h"

using namespace mlir;

namespace tercet {

Range Range::getWhole(Builder &b, Index size) {
  return {Index(b, 0), size, Share{0, 1, 1}};
}

SmallVector<Range, 0> Range::cut(Index size, int64_t parts, int64_t granule) {
  Index granules = size.ceilDiv(granule);
  // The first ranges take a granule more. No product here exceeds the size by
  // as much as a granule.
  Index each = granules / parts;
  Index extra = granules % parts;
  SmallVector<Range, 0> ranges;
  Index start = size * 0;
  for (int64_t part = 1; part <= parts; ++part) {
    Index end = part == parts
                    ? size
                    : ((each * part + extra.min(part)) * granule).min(size);
    ranges.push_back({start, end - start, Share{part - 1, parts, granule}});
    start = end;
  }
  return ranges;
}

Range Range::clamp(Index first, Index end, Index size) {
  Index start = first.is(0) ? first : first.max(0).min(size);
  return {start, end.min(size).max(start) - start, std::nullopt};
}

bool Range::isSame(const Range &other) const {
  return (share && share == other.share) ||
         (start.getFoldResult() == other.start.getFoldResult() &&
          size.getFoldResult() == other.size.getFoldResult());
}

bool Range::isApart(const Range &other) const {
  auto endsBefore = [](const Range &x, const Range &y) {
    std::optional<int64_t> first = x.start.getConstant(),
                           count = x.size.getConstant(),
                           next = y.start.getConstant();
    return count == 0 || (first && count && next && *first + *count <= *next);
  };
  return endsBefore(*this, other) || endsBefore(other, *this) ||
         (share && other.share && share->parts == other.share->parts &&
          share->granule == other.share->granule &&
          share->part != other.share->part);
}

Range Range::intersect(const Range &other) const {
  if (isSame(other) || other.isWhole())
    return *this;
  if (isWhole())
    return other;
  Index first = start.max(other.start);
  Index end = (start + size).min(other.start + other.size);
  return {first, (end - first).max(0), std::nullopt};
}

bool Range::startsAtMultipleOf(int64_t factor) const {
  return size.is(0) || start.isMultipleOf(factor) ||
         (share && share->granule % factor == 0);
}

Box getWholeBox(Builder &b, ArrayRef<Index> sizes) {
  return llvm::map_to_vector<0>(
      sizes, [&](Index size) { return Range::getWhole(b, size); });
}

Box getWholeBox(Builder &b, Value tensor) {
  return getWholeBox(b, getSizes(b, tensor));
}

bool isSame(const Box &x, const Box &y) {
  return std::ranges::equal(x, y, &Range::isSame);
}

bool isEmpty(const Box &box) {
  return llvm::any_of(box, [](const Range &range) { return range.size.is(0); });
}

bool isStatic(const Box &box) {
  return llvm::all_of(box, [](const Range &range) {
    return range.start.getConstant() && range.size.getConstant();
  });
}

RankedTensorType getType(const Box &box, Value tensor) {
  return cast<RankedTensorType>(tensor.getType())
      .clone(llvm::map_to_vector(box, [](const Range &range) {
        return range.size.getConstant().value_or(ShapedType::kDynamic);
      }));
}

Box Cuts::getCell(const Box &whole, size_t cell) const {
  Box box = whole;
  for (const Axis &axis : llvm::reverse(axes)) {
    box[axis.position] = axis.ranges[cell % axis.ranges.size()];
    cell /= axis.ranges.size();
  }
  return box;
}

void Cuts::forEachCell(const Box &whole,
                       function_ref<void(const Box &, int64_t)> visit) const {
  for (auto [cell, device] : llvm::enumerate(devices))
    if (Box box = getCell(whole, cell); !isEmpty(box))
      visit(box, device);
}

} // namespace tercet
