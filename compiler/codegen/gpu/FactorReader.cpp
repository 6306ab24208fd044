#include "compiler/codegen/gpu/FactorReader.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {

FactorReader::FactorReader(Launcher &launcher, Matmul &matmul, int side,
                           int64_t run, bool isAlongK)
    : run(run), isAlongK(isAlongK), lines(matmul.count(side)),
      depth(matmul.count(matmul.k)), b(launcher.b), matmul(matmul),
      factor(matmul.sides[side]), widening(launcher, run) {
  if (ArrayRef<unsigned> loops = isAlongK ? matmul.k : factor.ownLoops;
      !loops.empty())
    widening.add(matmul.shape, loops.back(), factor.operand);
  widening.decide();
}

bool FactorReader::liesAlongK(const Matmul &matmul, int side) {
  const Matmul::Factor &factor = matmul.sides[side];
  return matmul.isContiguous(factor.operand, matmul.k) ||
         factor.ownLoops.empty();
}

Values FactorReader::evaluate(Value value, const Point &origin, Index line,
                              Index k, int64_t width) {
  LaneBuilder lanes(b, width);
  Point point =
      matmul.moveTo(matmul.moveTo(origin, factor.ownLoops, line), matmul.k, k);
  if (width == 1)
    return {matmul.evaluate(lanes, value, point)};
  Lanes &moving = point[(isAlongK ? matmul.k : factor.ownLoops).back()];
  Index first(b, moving.value);
  moving = lanes.count(first - first % width, /*isAligned=*/true);
  Value vector = matmul.evaluate(lanes, value, point);
  Values scalars;
  for (int64_t lane = 0; lane < width; ++lane)
    scalars.push_back(b.create<vector::ExtractOp>(vector, lane));
  return scalars;
}

Values FactorReader::read(Value value, const Point &origin, Index line,
                          Index k) {
  return read(value, origin, line, k, SmallVector<Type>(run, value.getType()),
              [](ValueRange scalars) { return Values(scalars); });
}

Values FactorReader::read(Value value, const Point &origin, Index line, Index k,
                          TypeRange types, Pack pack) {
  auto getZeros = [&](int64_t count) {
    return Values(count,
                  b.create<arith::ConstantOp>(b.getZeroAttr(value.getType())));
  };
  // A part of the run is inside the matrix as a whole, or not at all.
  auto readParts = [&](int64_t width) {
    Values scalars = evaluate(value, origin, line, k, width);
    for (int64_t part = width; part < run; part += width) {
      Index partLine = line + (isAlongK ? 0 : part);
      Index partK = k + (isAlongK ? part : 0);
      scalars.append(branch(
          b, isAlongK ? partK < depth : partLine < lines,
          SmallVector<Type>(width, value.getType()),
          [&] { return evaluate(value, origin, partLine, partK, width); },
          [&] { return getZeros(width); }));
    }
    return pack(scalars);
  };
  return branch(
      b, both(b, line < lines, k < depth), types,
      [&] { return widening.forVersions(types, readParts); },
      [&] { return pack(getZeros(run)); });
}

} // namespace tercet::gpu
