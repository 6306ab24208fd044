#include "compiler/codegen/gpu/ThinDots.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {

constexpr int64_t kPerWord = 4;

static Scaled splitRow(const Matmul::Factor &factor) {
  Type byte = IntegerType::get(factor.value.getContext(), 8);
  if (ValueSets().get({factor.value}).fits(byte))
    return {factor.value};
  Scaled scaled = splitScale(factor);
  return ValueSets().get({scaled.unscaled}).fits(byte) ? scaled : Scaled();
}

int64_t ThinDots::chooseDepth(const Launcher &launcher, const Matmul &matmul,
                              int thin) {
  const Matmul::Factor &factor = matmul.sides[1 - thin];
  Value tensor = factor.operand->get();
  if (!launcher.options.isEnabled(kIntegerDots) ||
      !matchQuantizedIntegers(factor) ||
      factor.getElement().getType().isInteger(1) ||
      !splitRow(matmul.sides[thin]).unscaled ||
      !(matmul.sum.isF32() || matmul.sum.isInteger(32)) || !isWeight(tensor) ||
      !factor.getIndexingMap().isProjectedPermutation() ||
      !matmul.isContiguous(factor.operand, matmul.k))
    return 0;
  for (int64_t depth : {32, 16})
    if (matmul.shape.sizes[matmul.k.back()].isMultipleOf(depth) &&
        llvm::all_of(matmul.sides, [&](const Matmul::Factor &side) {
          return side.getBlockSize(matmul.k.back()) % depth == 0;
        }))
      return depth;
  return 0;
}

ThinDots::ThinDots(Launcher &launcher, Matmul &matmul, int thin)
    : launcher(launcher), b(launcher.b), matmul(matmul), thin(thin),
      depth(chooseDepth(launcher, matmul, thin)),
      bits(getStorageBits(matmul.sides[1 - thin].getElement().getType())),
      wide(matchQuantizedIntegers(matmul.sides[1 - thin]).value()),
      row(splitRow(matmul.sides[thin])),
      rowReader(launcher, matmul, thin, depth, /*isAlongK=*/true),
      wideWords(launcher.scope.getView(matmul.sides[1 - thin].operand->get())) {
  wideWords.memref = viewAsWords(b, Buffer::match(wideWords.memref).value());
  wideWords.element = b.getI32Type();
}

Point ThinDots::locate(int side, const Point &origin, Index line,
                       Index k) const {
  return matmul.moveTo(matmul.moveTo(origin, matmul.sides[side].ownLoops,
                                     line.min(matmul.count(side) - 1)),
                       matmul.k, k);
}

Value ThinDots::getScale(int side, const Point &origin, Index line, Index k) {
  Value scale = side == thin ? row.scale : wide.scale;
  return scale ? matmul.evaluate(LaneBuilder(b, 1), scale,
                                 locate(side, origin, line, k))
               : Value();
}

/// Against nibbles, each 8 become a word of the even ones and one of the odd.
Values ThinDots::readRow(const Point &origin, Index line, Index k) {
  Number source = ValueSets().skipConversions({row.unscaled});
  SmallVector<Type> types(depth / kPerWord, b.getI32Type());
  return rowReader.read(
      source.value, origin, line, k, types, [&](ValueRange run) {
        Values words(types.size(),
                     b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
        for (auto [i, value] : llvm::enumerate(run)) {
          size_t place = bits == 4 ? i / 8 * 8 + i % 2 * 4 + i % 8 / 2 : i;
          Bits byte(
              b, convertExactly(b, {value, source.isUnsigned}, b.getI8Type()));
          Value &word = words[place / kPerWord];
          word = byte.resize(32) << place % kPerWord * 8 | word;
        }
        return words;
      });
}

/// Nibbles are made unsigned, and bytes signed, by flipping their top bits.
Values ThinDots::readColumn(const Point &point) {
  const Matmul::Factor &factor = matmul.sides[1 - thin];
  const TensorView &view = launcher.scope.getView(factor.operand->get());
  Index element(
      b,
      LaneBuilder(b, 1).getAddress(view, factor.getIndexingMap(), point).value);
  int64_t count = depth * bits / 32;
  LaneBuilder lanes(b, count);
  Value loaded =
      lanes.load(wideWords, lanes.count(element / depth * count)).value;
  Values words;
  for (int64_t i = 0; i < count; ++i) {
    Bits word(b, b.create<vector::ExtractOp>(loaded, i));
    if (bits == 8) {
      words.push_back(wide.isSigned ? word : word ^ 0x80808080);
      continue;
    }
    word = wide.isSigned ? word ^ 0x88888888 : word;
    words.append({word & 0x0F0F0F0F, word >> 4 & 0x0F0F0F0F});
  }
  return words;
}

Values ThinDots::multiply(const Point &origin, Index firstRow, int64_t rows,
                          Index firstColumn, int64_t columns, Index k) {
  Bits zero(b, b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
  auto dot = [&](ValueRange x, ValueRange y) {
    Value sum = zero;
    for (auto [left, right] : llvm::zip_equal(x, y))
      sum = launcher.addDot(left, right, sum);
    return Bits(b, sum);
  };
  SmallVector<Values> x;
  SmallVector<Bits> totals;
  for (int64_t i = 0; i < rows; ++i) {
    x.push_back(readRow(origin, firstRow + i, k));
    totals.push_back(
        dot(x.back(), Values(x.back().size(), zero.getConstant(0x01010101))));
  }
  int64_t flipped =
      bits == 4 ? (wide.isSigned ? 8 : 0) : (wide.isSigned ? 0 : -128);
  Values sums(rows * columns);
  for (int64_t column = 0; column < columns; ++column) {
    Point point = locate(1 - thin, origin, firstColumn + column, k);
    Values words = readColumn(point);
    Bits excess = zero.getConstant(flipped);
    if (wide.zeroPoint)
      excess = excess + convertExactly(b,
                                       {matmul.evaluate(LaneBuilder(b, 1),
                                                        wide.zeroPoint, point)},
                                       b.getI32Type());
    for (int64_t i = 0; i < rows; ++i)
      sums[i * columns + column] =
          dot(x[i], words) - Value(totals[i] * Value(excess));
  }
  return sums;
}

} // namespace tercet::gpu
