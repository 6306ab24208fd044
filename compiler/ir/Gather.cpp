#include "compiler/ir/Gather.h"

#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Threading.h"

using namespace mlir;

namespace tercet {

/// Elements move in squares of this side, so that a transpose stays in cache.
/// It is even, so no two threads write the halves of one byte.
constexpr int64_t kSide = 64;

int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> point) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  int64_t left = evaluate(cast<AffineBinaryOpExpr>(expr).getLHS(), point);
  int64_t right = evaluate(cast<AffineBinaryOpExpr>(expr).getRHS(), point);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::FloorDiv:
    return llvm::divideFloorSigned(left, right);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(left, right);
  default:
    return llvm::mod(left, right);
  }
}

Gather::Gather(ShapedType source, AffineMap map, ArrayRef<int64_t> sizes)
    : source(source), shape(sizes) {
  if (shape.empty())
    shape.push_back(1);
  AffineExpr position = getAffineConstantExpr(0, map.getContext());
  for (auto [index, stride] :
       llvm::zip_equal(map.getResults(), computeStrides(source.getShape())))
    position = position + index * stride;
  for (int64_t size : shape)
    tables.emplace_back(size);
  SmallVector<AffineExpr> pending = {position};
  SmallVector<int64_t> point(shape.size());
  while (!pending.empty()) {
    AffineExpr term = pending.pop_back_val();
    llvm::SmallBitVector used =
        ~getUnusedDimsBitVector(AffineMap::get(shape.size(), 0, term));
    if (used.count() <= 1) {
      int dimension = std::max(used.find_first(), 0);
      int64_t &index = point[dimension];
      for (index = 0; index < shape[dimension]; ++index)
        tables[dimension][index] += evaluate(term, point);
      index = 0;
    } else if (term.getKind() == AffineExprKind::Add) {
      auto sum = cast<AffineBinaryOpExpr>(term);
      pending.append({sum.getLHS(), sum.getRHS()});
    } else {
      mixed.push_back(term);
    }
  }
}

int64_t Gather::countRows() const {
  return ShapedType::getNumElements(ArrayRef(shape).drop_back());
}

int64_t Gather::moveToRow(int64_t row, MutableArrayRef<int64_t> point) const {
  int64_t position = 0;
  for (size_t dimension = shape.size() - 1; dimension-- > 0;
       row /= shape[dimension]) {
    point[dimension] = row % shape[dimension];
    position += tables[dimension][point[dimension]];
  }
  return position;
}

int64_t Gather::sumMixed(ArrayRef<int64_t> point) const {
  int64_t position = 0;
  for (AffineExpr term : mixed)
    position += evaluate(term, point);
  return position;
}

bool Gather::staysWithinSource() const {
  auto isWithin = [&](int64_t position) {
    return 0 <= position && position < source.getNumElements();
  };
  if (llvm::is_contained(shape, 0))
    return true;
  if (mixed.empty()) {
    int64_t least = 0, most = 0;
    for (const std::vector<int64_t> &table : tables) {
      least += std::ranges::min(table);
      most += std::ranges::max(table);
    }
    return isWithin(least) && isWithin(most);
  }
  SmallVector<int64_t> point(shape.size());
  for (int64_t row : llvm::seq(countRows())) {
    int64_t start = moveToRow(row, point);
    for (point.back() = 0; point.back() < shape.back(); ++point.back())
      if (!isWithin(start + tables.back()[point.back()] + sumMixed(point)))
        return false;
  }
  return true;
}

template <int64_t Bits>
void Gather::copyRows(int64_t first, std::span<const char> from,
                      std::span<char> to) const {
  int64_t columns = shape.back(), end = std::min(first + kSide, countRows());
  const int64_t *offsets = tables.back().data();
  SmallVector<int64_t> point(shape.size());
  for (int64_t left = 0; left < columns; left += kSide)
    for (int64_t row = first; row < end; ++row) {
      int64_t start = moveToRow(row, point);
      for (int64_t column = left; column < std::min(left + kSide, columns);
           ++column) {
        int64_t position = start + offsets[column],
                target = row * columns + column;
        if (!mixed.empty()) {
          point.back() = column;
          position += sumMixed(point);
        }
        copyElement<Bits>(from, position, to, target);
      }
    }
}

std::vector<char> Gather::run(std::span<const char> from) const {
  int64_t bits = getStorageBits(source.getElementType());
  std::vector<char> to(llvm::divideCeil(countRows() * shape.back() * bits, 8));
  if (!to.empty())
    parallelFor(source.getContext(), 0, llvm::divideCeil(countRows(), kSide),
                [&](size_t block) {
                  withStorageBits(bits, [&]<int64_t Bits>() {
                    copyRows<Bits>(static_cast<int64_t>(block) * kSide, from,
                                   to);
                  });
                });
  return to;
}

} // namespace tercet
