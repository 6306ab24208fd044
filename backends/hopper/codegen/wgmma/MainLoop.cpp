#include "backends/hopper/codegen/wgmma/MainLoop.h"

#include "backends/hopper/codegen/wgmma/Promotion.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::hopper {

MainLoop::MainLoop(Builder &b, const Tiling &tiling, const Ring &ring,
                   const Work &work, Bits warp, Value needsFence)
    : b(b), tiling(tiling), arithmetic(tiling.arithmetic), ring(ring),
      work(work), warp(warp), needsFence(needsFence),
      sumType(VectorType::get(tiling.columns / 2,
                              arithmetic.sides[kA].type.isInteger()
                                  ? Type(b.getI32Type())
                                  : b.getF32Type())),
      decoded(b, tiling, work.origin, kA, tiling.getPlainDistribution()),
      scales{TileValues(b, tiling, work.origin, kA,
                        tiling.getOperandDistribution()),
             TileValues(b, tiling, work.origin, kB,
                        tiling.getColumnDistribution())} {}

Value MainLoop::emit(Ring::Position &position) {
  fetchRowValues();
  if (tiling.hasRegisterOperand())
    decoded.prepare(arithmetic.sides[kA].operand);
  for (int side : {kA, kB})
    if (arithmetic.sides[side].isPromoted)
      scales[side].prepare(arithmetic.sides[side].scale);

  bool promotes = arithmetic.promotion != 0;
  Values carried = position.getValues();
  carried.push_back(promotes ? makeZeros(b, sumType.clone(tiling.matmul.sum))
                             : pin(b, makeZeros(b, sumType)));
  carried = forRange(b, work.firstStage, work.endStage, 1, carried,
                     [&](Index stage, ValueRange values) {
                       Turn turn = startTurn(stage, ring.resume(values));
                       Value sums =
                           promotes ? accumulateBlocks(turn, values[2])
                           : turn.operand
                               ? accumulateFromRegisters(turn, values[2])
                               : accumulateFromShared(turn, values[2]);
                       Values next = ring.getNext(turn.position).getValues();
                       next.push_back(sums);
                       return next;
                     });
  position = ring.resume(carried);
  if (promotes)
    return carried[2];
  Value sums = drain(b, carried[2]);
  ring.release(ring.getPreviousStage(position),
               work.firstStage < work.endStage);
  return sums;
}

/// Each warp fetches those of its own rows.
void MainLoop::fetchRowValues() {
  if (tiling.rowValues.empty())
    return;
  const gpu::Matmul &matmul = tiling.matmul;
  Bits lane = getThreadId(b) & (gpu::kWarp - 1);
  Bits row = warp * kRowsPerWarp + Value(lane);
  synchronizeWarp(b);
  when(b, lane.isBelow(kRowsPerWarp), [&] {
    Index line = work.firsts[kA] + toIndex(b, row);
    gpu::Point point = matmul.moveTo(work.origin, matmul.sides[kA].ownLoops,
                                     line.min(matmul.count(kA) - 1));
    Bits address = ring.getAddress(tiling.getRowValuesStart()) + Value(row * 4);
    for (OpOperand *input : tiling.rowValues) {
      Value element =
          matmul.shape.scope.read(LaneBuilder(b, 1), *input, point).value;
      storeShared(b, address, Value(Bits(b, element).resize(32)), 4);
      address = address + tiling.rows * 4;
    }
  });
  synchronizeWarp(b);
  gpu::LinearMap slots = gpu::LinearMap::strided(tiling.depth, 0)
                             .then(gpu::LinearMap::strided(tiling.rows, 1));
  for (auto [i, input] : llvm::enumerate(tiling.rowValues))
    for (TileValues *values : {&decoded, &scales[kA]})
      values->read(input,
                   ring.getAddress(tiling.getRowValuesStart() +
                                   static_cast<int64_t>(i) * tiling.rows * 4),
                   32, slots);
}

MainLoop::Turn MainLoop::startTurn(Index stage, Ring::Position position) {
  ring.waitUntilFull(position);
  if (!matchPattern(needsFence, m_Zero()))
    emitPtx(b, "@$0 fence.proxy.async.shared::cta;", needsFence);
  Turn turn{position, ring.getAddress(position), stage.equals(work.firstStage)};
  if (!tiling.hasRegisterOperand())
    return turn;
  Value tile =
      decoded.enterStage(turn.address).get(arithmetic.sides[kA].operand);
  turn.operand = b.create<ConvertLayoutOp>(
      scales[kA].getType(getElementTypeOrSelf(tile)), tile,
      ring.getAddress(tiling.getStagingStart()));
  Index k = tiling.matmul.count(tiling.matmul.k);
  if (arithmetic.sides[kA].needsMask && !k.isMultipleOf(tiling.depth))
    turn.limit = toInt32(b, (k - stage * tiling.depth).min(tiling.depth));
  return turn;
}

Value MainLoop::describe(const Turn &turn, int side, int64_t step) {
  const Feed &feed = tiling.feeds[side];
  int64_t rowBytes = feed.getBoxWidth() * feed.bits / 8;
  int64_t offset =
      feed.start + feed.slots(step * arithmetic.getStepDepth()) * feed.bits / 8;
  Bits address = turn.address;
  if (side == kA)
    address = address +
              Value((warp >> 2) * (kRowsPerGroup * feed.depth * feed.bits / 8));
  return describeMatrix(b, address, offset, rowBytes,
                        feed.isAlongK ? std::nullopt
                                      : std::optional(feed.depth * rowBytes));
}

Value MainLoop::getA(const Turn &turn, int64_t step) {
  if (!turn.operand)
    return describe(turn, kA, step);
  return b.create<FragmentOp>(VectorType::get(4, b.getI32Type()), turn.operand,
                              step * 128 / arithmetic.getBits(), turn.limit);
}

Value MainLoop::multiply(const Turn &turn, int64_t step, Value a, Value sums,
                         bool overwrites) {
  auto descriptor = b.getAttr<WgmmaAttr>(
      arithmetic.sides[kA].type, arithmetic.sides[kB].type, tiling.columns,
      tiling.hasRegisterOperand(),
      !tiling.hasRegisterOperand() && !tiling.feeds[kA].isAlongK,
      !tiling.feeds[kB].isAlongK, overwrites);
  return startWgmma(b, descriptor, a, describe(turn, kB, step), sums);
}

/// A stage is released during the next, so that the tensor cores never run dry.
Value MainLoop::accumulateFromShared(const Turn &turn, Value sums) {
  fence(b);
  for (int64_t step = 0; step < Arithmetic::kSteps; ++step)
    sums = multiply(turn, step, getA(turn, step), sums, /*overwrites=*/false);
  commit(b);
  waitUntilOnly(b, 1);
  ring.release(ring.getPreviousStage(turn.position), negate(b, turn.isFirst));
  return sums;
}

/// Two WGMMAs are in flight while the operand of a third is decoded. Each step
/// has registers of its own, which are written again only four steps later.
Value MainLoop::accumulateFromRegisters(const Turn &turn, Value sums) {
  constexpr int kInFlight = 2;
  for (int64_t step = 0; step < Arithmetic::kSteps; ++step) {
    Value a = pin(b, getA(turn, step));
    fence(b);
    sums = multiply(turn, step, a, sums, /*overwrites=*/false);
    commit(b);
    waitUntilOnly(b, kInFlight);
    if (step + 1 == kInFlight)
      ring.release(ring.getPreviousStage(turn.position),
                   negate(b, turn.isFirst));
  }
  return sums;
}

/// The next block's operand is decoded while this one's WGMMAs run. The other
/// warpgroup has the tensor cores while this one scales.
Value MainLoop::accumulateBlocks(const Turn &turn, Value totals) {
  int64_t steps = arithmetic.promotion / arithmetic.getStepDepth();
  Values operands;
  auto decodeBlock = [&] {
    for (int64_t i = 0; i < steps && std::ssize(operands) < Arithmetic::kSteps;
         ++i)
      operands.push_back(getA(turn, std::ssize(operands)));
  };
  decodeBlock();
  for (int64_t first = 0; first < Arithmetic::kSteps; first += steps) {
    for (Value &a : MutableArrayRef(operands).slice(first, steps))
      a = pin(b, a);
    fence(b);
    Value sums = makeZeros(b, sumType);
    for (int64_t step = first; step < first + steps; ++step)
      sums = multiply(turn, step, operands[step], sums,
                      /*overwrites=*/step == first);
    commit(b);
    decodeBlock();
    totals = promote(turn, first * arithmetic.getStepDepth(), sums, totals);
  }
  ring.release(turn.position.stage, flag(b, true));
  return totals;
}

Value MainLoop::promote(const Turn &turn, int64_t k, Value sums, Value totals) {
  std::array<Values, 2> factors;
  for (int side : {kA, kB}) {
    if (!arithmetic.sides[side].isPromoted)
      continue;
    Value tile =
        scales[side].enterStage(turn.address).get(arithmetic.sides[side].scale);
    DenseMap<int64_t, Value> ofLines;
    for (int64_t i = 0; i < sumType.getNumElements(); ++i) {
      int64_t line = side == kA ? getRowOfSum(i) : getColumnOfSum(i);
      if (!ofLines.contains(line))
        ofLines[line] = scales[side].extract(tile, line, k);
      factors[side].push_back(ofLines[line]);
    }
  }
  Values parts = getElements(b, drain(b, sums));
  return makeVector(b, promoteSums(b, arithmetic, tiling.matmul.sum, parts,
                                   getElements(b, totals), factors));
}

} // namespace tercet::hopper
