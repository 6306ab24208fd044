#include "backends/hopper/codegen/wgmma/MainLoop.h"

#include "compiler/codegen/FloatFields.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::hopper {

static Values getElements(Builder &b, Value vector) {
  Values elements;
  for (int64_t i = 0; i < cast<VectorType>(vector.getType()).getNumElements();
       ++i)
    elements.push_back(b.createOrFold<vector::ExtractOp>(vector, i));
  return elements;
}

static Value makeVector(Builder &b, ValueRange elements) {
  return b.create<vector::FromElementsOp>(
      VectorType::get(std::ssize(elements), elements[0].getType()), elements);
}

static Value makeZeros(Builder &b, Type type) {
  return b.create<arith::ConstantOp>(b.getZeroAttr(type));
}

/// Of moderate operands, a block's sum is 0, or between 2^-48 and 2^41.
static Value keepsSumsNormal(Builder &b, Value scale) {
  FloatFields fields(scale.getType());
  uint64_t least = fields.getPowerOfTwo(-64), most = fields.getPowerOfTwo(64);
  return ((Bits(b, scale) << 1) - (least << 1)).isBelow((most - least) << 1);
}

static void fence(Builder &b) { emitPtx(b, "wgmma.fence.sync.aligned;"); }
static void commit(Builder &b) {
  emitPtx(b, "wgmma.commit_group.sync.aligned;");
}
static void waitUntilOnly(Builder &b, int groups) {
  emitPtx(b, "wgmma.wait_group.sync.aligned " + Twine(groups) + ";");
}

MainLoop::MainLoop(Builder &b, const Tiling &tiling, const Ring &ring,
                   const Work &work, Bits warp, Value needsFence)
    : b(b), tiling(tiling), arithmetic(tiling.arithmetic), ring(ring),
      work(work), warp(warp), needsFence(needsFence),
      sumType(VectorType::get(tiling.columns / 2,
                              arithmetic.sides[kA].type.isInteger()
                                  ? Type(b.getI32Type())
                                  : b.getF32Type())),
      decoded(b, tiling, ring, work.origin, kA, tiling.getPlainDistribution()),
      scales{TileValues(b, tiling, ring, work.origin, kA,
                        tiling.getOperandDistribution()),
             TileValues(b, tiling, ring, work.origin, kB,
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
                             : pin(makeZeros(b, sumType)));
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
  Value sums = drain(carried[2]);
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
    Index line = work.tiles[kA] * tiling.rows + toIndex(b, row);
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

/// A matrix descriptor counts in units of 16 bytes. Its offsets lead from one
/// box to the next, and from 8 rows of a box to the next 8.
Value MainLoop::describe(const Turn &turn, int side, int64_t step) {
  const Feed &feed = tiling.feeds[side];
  int64_t rowBytes = feed.getBoxWidth() * feed.bits / 8;
  int64_t offset =
      feed.start + feed.slots(step * arithmetic.getStepDepth()) * feed.bits / 8;
  int64_t nextBox = feed.isAlongK ? 16 : feed.depth * rowBytes;
  Bits start = (turn.address & 0x3FFFF) >> 4;
  if (side == kA)
    start = start + Value((warp >> 2) *
                          (kRowsPerGroup * feed.depth * feed.bits / 8 / 16));
  uint64_t swizzle = rowBytes == 128 ? 1 : rowBytes == 64 ? 2 : 3;
  Bits low = start + (offset / 16 | nextBox / 16 << 16);
  return makeVector(
      b, Value(low.resize(64) | (swizzle << 62 | 8 * rowBytes / 16 << 32)));
}

Value MainLoop::getA(const Turn &turn, int64_t step) {
  if (!turn.operand)
    return describe(turn, kA, step);
  return b.create<FragmentOp>(VectorType::get(4, b.getI32Type()), turn.operand,
                              step * 128 / arithmetic.getBits(), turn.limit);
}

Value MainLoop::pin(Value operand) {
  if (getElementTypeOrSelf(operand).isInteger(64))
    return operand;
  return makeVector(
      b, llvm::map_to_vector(getElements(b, operand), [&](Value word) {
        return emitPtx(b, "mov.b32 $0, $1;", word, word.getType())[0];
      }));
}

Value MainLoop::multiply(const Turn &turn, int64_t step, Value a, Value sums,
                         bool overwrites) {
  auto descriptor = b.getAttr<WgmmaAttr>(
      arithmetic.sides[kA].type, arithmetic.sides[kB].type, tiling.columns,
      tiling.hasRegisterOperand(),
      !tiling.hasRegisterOperand() && !tiling.feeds[kA].isAlongK,
      !tiling.feeds[kB].isAlongK, overwrites);
  Attribute asItIs = b.getI64ArrayAttr(0);
  return b.create<TileOp>(sumType, descriptor,
                          Values{a, describe(turn, kB, step)}, sums,
                          b.getArrayAttr({asItIs, asItIs}));
}

Value MainLoop::drain(Value sums) {
  return makeVector(b, emitUpdate(b, "wgmma.wait_group.sync.aligned 0;",
                                  getElements(b, sums)));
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
    Value a = pin(getA(turn, step));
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
      a = pin(a);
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
  std::array<Value, 2> tiles;
  for (int side : {kA, kB})
    if (arithmetic.sides[side].isPromoted)
      tiles[side] = scales[side]
                        .enterStage(turn.address)
                        .get(arithmetic.sides[side].scale);
  Values parts = getElements(b, drain(sums)), before = getElements(b, totals);
  auto getScale = [&](int side, int64_t i) {
    return scales[side].extract(
        tiles[side], side == kA ? getRowOfSum(i) : getColumnOfSum(i), k);
  };
  auto addParts = [&](bool isCareful) {
    Type type = tiling.matmul.sum;
    Values after;
    for (int64_t i = 0; i < std::ssize(parts); ++i) {
      Value part = convertExactly(b, {parts[i]}, type);
      if (isCareful)
        part = applyScales(b, part, {getScale(kA, i), getScale(kB, i)});
      for (int side : {kA, kB})
        if (tiles[side] && !isCareful)
          part = applyScales(b, part, getScale(side, i));
      after.push_back(type.isF32()
                          ? Value(b.create<arith::AddFOp>(before[i], part))
                          : Bits(b, before[i]) + part);
    }
    return after;
  };
  // Only the scale that is applied first matters, and a thread has two rows.
  Value isSafe = flag(b, true);
  if (tiles[kA] && tiles[kB] && arithmetic.sides[kA].mayBeExtreme)
    isSafe = both(b, keepsSumsNormal(b, scales[kA].extract(tiles[kA], 0, k)),
                  keepsSumsNormal(b, scales[kA].extract(tiles[kA], 8, k)));
  return makeVector(b, branch(
                           b, isSafe, ValueRange(before).getTypes(),
                           [&] { return addParts(/*isCareful=*/false); },
                           [&] { return addParts(/*isCareful=*/true); }));
}

} // namespace tercet::hopper
