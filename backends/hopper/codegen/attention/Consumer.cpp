#include "backends/hopper/codegen/attention/Consumer.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tercet::hopper {

/// The k of one WGMMA.
constexpr int64_t kStep = 16;

/// Which of a thread's two rows its sum number `i` is in.
static int64_t getHalf(size_t i) {
  return getRowOfSum(static_cast<int64_t>(i)) / 8;
}

Values Consumer::State::getValues() const {
  Values values = position.getValues();
  values.append(greatest);
  values.append(sums);
  values.push_back(output);
  return values;
}

Consumer::State Consumer::State::resume(const Ring &ring, ValueRange values) {
  return {ring.resume(values), values.slice(2, 2), values.slice(4, 2),
          values.back()};
}

Consumer::Consumer(HopperLauncher &launcher, FlashPlan &plan)
    : launcher(launcher), b(launcher.b), plan(plan), widening(launcher, 2) {
  widening.add(plan.layout.second.shape, plan.attention.outputProduct.n);
  widening.decide();
}

Value Consumer::makeFloat(float number) {
  return b.create<arith::ConstantOp>(b.getF32FloatAttr(number));
}

Value Consumer::getPower(Value score, Value greatest) {
  Value exponent = b.create<arith::SubFOp>(score, greatest);
  if (!plan.sweepsOnce || plan.softmax.isUnrounded)
    return b.create<math::ExpOp>(exponent);
  // It is about to lose 13 bits or more, and this loses at most 7.
  Value twos = b.create<arith::MulFOp>(exponent,
                                       makeFloat(std::numbers::log2e_v<float>));
  return compute(b, "ex2.approx.ftz.f32", twos).as(b.getF32Type());
}

/// Drops a NaN, which then shows in the sum.
static Value takeGreater(Builder &b, Value x, Value y) {
  return compute(b, "max.f32", {x, y}).as(b.getF32Type());
}

static Value add(Builder &b, Value x, Value y) {
  return b.create<arith::AddFOp>(x, y);
}

/// Over the four threads that share a row.
static Value combineQuarters(Builder &b, Value value,
                             Value (*combine)(Builder &, Value, Value)) {
  for (int64_t mask : {1, 2})
    value = combine(b, value,
                    exchangeWith(b, Bits(b, value), mask).as(b.getF32Type()));
  return value;
}

Values Consumer::applyMask(ValueRange products, Index tile) {
  Stage stage = plan.layout.first.shape.stage;
  unsigned loop = plan.attention.scoreProduct.n;
  Index keys = plan.layout.first.count(1), begin = tile * plan.keys;
  auto getScore = [&](size_t i, Index key) {
    gpu::Point point = points[getHalf(i)];
    point[loop] = key;
    return plan.layout.getScore(point, products[i]);
  };
  // In most tiles, the mask treats all keys as it does the first.
  Value isSteady = begin + plan.keys <= keys;
  if (stage.epilogue) {
    std::optional<KeyTests> tests = KeyTests::match(stage, loop);
    for (const gpu::Point &point : points)
      isSteady = both(b, isSteady,
                      tests ? tests->areSteady(launcher.scope, point, begin,
                                               begin + plan.keys)
                            : flag(b, false));
  }
  auto forAll = [&](function_ref<Value(size_t)> get) {
    return llvm::map_to_vector(llvm::seq(products.size()), get);
  };
  return branch(
      b, isSteady, products.getTypes(),
      [&] { return forAll([&](size_t i) { return getScore(i, begin); }); },
      [&] {
        Index first = begin + launcher.getThread() % 4 * 2;
        return forAll([&](size_t i) -> Value {
          Index key = first + getColumnOfSum(static_cast<int64_t>(i));
          if (keys.isMultipleOf(plan.keys))
            return getScore(i, key);
          return b.create<arith::SelectOp>(key < keys,
                                           getScore(i, key.min(keys - 1)),
                                           makeFloat(-HUGE_VALF));
        });
      });
}

Values Consumer::findScores(const Ring &ring, State &state, Bits warp,
                            Index tile) {
  const FlashProduct &scores = plan.scores;
  Bits queries = ring.getAddress(plan.getQueriesStart()) +
                 Value((warp >> 2) * (kRowsPerGroup * kMaxSwizzle));
  auto describe = [&](Bits address, int64_t lines, int64_t part, int64_t k) {
    int64_t slot =
        part * lines * scores.pitch + layOutBoxes(lines, scores.pitch, 16)(k);
    return describeMatrix(b, address, slot * 2, kMaxSwizzle, std::nullopt);
  };
  ring.waitUntilFull(state.position);
  fence(b);
  Value sums = makeZeros(b, VectorType::get(plan.keys / 2, b.getF32Type()));
  bool isFirst = true;
  // The least parts go first, while the sums are small.
  for (int64_t left : llvm::reverse(llvm::seq(scores.parts[kA])))
    for (int64_t right : llvm::reverse(llvm::seq(scores.parts[kB])))
      for (int64_t k = 0; k < scores.length; k += kStep)
        sums = startWgmma(
            b,
            b.getAttr<WgmmaAttr>(scores.type, scores.type, plan.keys,
                                 /*aInRegisters=*/false, /*aTransposed=*/false,
                                 /*bTransposed=*/false,
                                 std::exchange(isFirst, false)),
            describe(queries, plan.rows, left, k),
            describe(ring.getAddress(state.position), plan.keys, right, k),
            sums);
  commit(b);
  Values products = getElements(b, drain(b, sums));
  ring.release(state.position.stage, flag(b, true));
  state.position = ring.getNext(state.position);
  return applyMask(products, tile);
}

Values Consumer::fold(State &state, ValueRange scores, bool scalesOutput) {
  // Exponents are never relative to -infinity, which would turn masked keys
  // into NaN before a later one had its say.
  auto getBase = [&](Value greatest) -> Value {
    return takeGreater(b, greatest,
                       makeFloat(std::numeric_limits<float>::lowest()));
  };
  Values greatest = state.greatest, bases, kept;
  for (auto [i, score] : llvm::enumerate(scores))
    greatest[getHalf(i)] = takeGreater(b, greatest[getHalf(i)], score);
  for (auto [now, before] : llvm::zip(greatest, state.greatest)) {
    now = combineQuarters(b, now, takeGreater);
    bases.push_back(getBase(now));
    kept.push_back(getPower(getBase(before), bases.back()));
  }
  Values powers, added(2, makeFloat(0));
  for (auto [i, score] : llvm::enumerate(scores)) {
    powers.push_back(getPower(score, bases[getHalf(i)]));
    added[getHalf(i)] = add(b, added[getHalf(i)], powers.back());
  }
  for (auto [sum, factor, more] : llvm::zip(state.sums, kept, added))
    sum = b.create<math::FmaOp>(sum, factor, more);
  state.greatest = greatest;
  if (scalesOutput) {
    Values output = getElements(b, state.output);
    for (auto [i, sum] : llvm::enumerate(output))
      sum = b.create<arith::MulFOp>(sum, kept[getHalf(i)]);
    state.output = makeVector(b, output);
  }
  return powers;
}

Values Consumer::findShares(const State &state, ValueRange scores) {
  linalg::GenericOp op = plan.softmax.shares;
  Values shares;
  for (auto [i, score] : llvm::enumerate(scores)) {
    KernelScope::Arguments known;
    known[plan.softmax.power] = getPower(score, state.greatest[getHalf(i)]);
    known[plan.softmax.sum] = state.sums[getHalf(i)];
    shares.push_back(launcher.scope
                         .evaluate(LaneBuilder(b, 1),
                                   op.getBody()->getTerminator()->getOperand(0),
                                   {}, known)
                         .value);
  }
  return shares;
}

void Consumer::addValues(const Ring &ring, State &state, Values shares) {
  const FlashProduct &output = plan.output;
  SmallVector<Values> parts(output.parts[kA]);
  for (Value share : shares) {
    // One instruction will round two shares and pack them.
    if (auto rounding = share.getDefiningOp<arith::TruncFOp>();
        rounding && share.getType() == output.type)
      share = rounding.getIn();
    if (!share.getType().isF32())
      share = b.create<arith::ExtFOp>(b.getF32Type(), share);
    share = b.createOrFold<arith::MulFOp>(share, makeFloat(getLift()));
    for (auto [part, piece] : llvm::zip(parts, output.split(b, share, kA)))
      part.push_back(piece);
  }

  auto [places, threads] =
      distributeOperand(plan.countConsumerWarps(), plan.keys, 16);
  auto type =
      RankedTensorType::get({plan.rows, plan.keys}, b.getF32Type(),
                            LayoutAttr::of(b.getContext(), places, threads));
  SmallVector<Values> fragments;
  for (const Values &part : parts) {
    Value tile = b.create<arith::TruncFOp>(
        type.cloneWith(std::nullopt, output.type),
        b.create<AssembleOp>(
            type, part,
            gpu::LinearMap::strided(std::ssize(part), 1).getBases()));
    tile = b.create<ConvertLayoutOp>(tile.getType(), tile,
                                     ring.getAddress(plan.getStagingStart()));
    Values &steps = fragments.emplace_back();
    for (int64_t key = 0; key < plan.keys; key += kStep)
      steps.push_back(
          pin(b, b.create<FragmentOp>(VectorType::get(4, b.getI32Type()), tile,
                                      key / 2, Value())));
  }

  Value sums = pin(b, state.output);
  auto descriptor = b.getAttr<WgmmaAttr>(
      output.type, output.type,
      2 * cast<VectorType>(sums.getType()).getNumElements(),
      /*aInRegisters=*/true, /*aTransposed=*/false, /*bTransposed=*/true,
      /*overwrites=*/false);
  ring.waitUntilFull(state.position);
  fence(b);
  for (const Values &steps : llvm::reverse(fragments))
    for (int64_t part : llvm::reverse(llvm::seq(output.parts[kB])))
      for (int64_t key = 0; key < plan.keys; key += kStep)
        sums = startWgmma(b, descriptor, steps[key / kStep],
                          describeMatrix(b, ring.getAddress(state.position),
                                         part * plan.countPartBytes(output) +
                                             key * kMaxSwizzle,
                                         kMaxSwizzle, plan.keys * kMaxSwizzle),
                          sums);
  commit(b);
  state.output = drain(b, sums);
  ring.release(state.position.stage, flag(b, true));
  state.position = ring.getNext(state.position);
}

void Consumer::store(const Band &band, Value output, ValueRange factors) {
  const gpu::Matmul &second = plan.layout.second;
  Values sums = getElements(b, output);
  for (auto [i, sum] : llvm::enumerate(sums))
    sum = b.createOrFold<arith::MulFOp>(sum, factors[getHalf(i)]);
  auto storeRow = [&](int64_t half, int64_t width) {
    LaneBuilder lanes(b, width);
    gpu::Point point = plan.layout.getPoint(second, band.matrix, rows[half]);
    for (int64_t i = 0; i < std::ssize(sums); i += width) {
      if (getHalf(i) != half)
        continue;
      Index column = launcher.getThread() % 4 * 2 + getColumnOfSum(i);
      point[plan.attention.outputProduct.n] =
          lanes.count(column, /*isAligned=*/true);
      when(b,
           plan.output.length % kStep == 0 ? flag(b, true)
                                           : column < plan.output.length,
           [&] {
             second.finish(lanes, point,
                           width == 1
                               ? sums[i]
                               : makeVector(b, ArrayRef(sums).slice(i, width)));
           });
    }
  };
  widening.forVersions([&](int64_t width) {
    for (int64_t half : {0, 1})
      when(b, rows[half] < plan.layout.countRows(),
           [&] { storeRow(half, width); });
  });
}

void Consumer::emit(const Ring &ring, const Band &band, Bits warp) {
  for (int64_t half : {0, 1}) {
    rows.push_back(band.firstRow + toIndex(b, warp) * kRowsPerWarp +
                   launcher.getThread() % gpu::kWarp / 4 + half * 8);
    points.push_back(
        plan.layout.getPoint(plan.layout.first, band.matrix, rows.back()));
  }
  Value zeros = makeZeros(
      b, VectorType::get(
             static_cast<int64_t>(llvm::alignTo(plan.output.length, kStep)) / 2,
             b.getF32Type()));
  State state{ring.getStart(),
              Values(2, b.create<arith::ConstantOp>(plan.softmax.start)),
              Values(2, makeFloat(0)), zeros};
  auto sweep = [&](function_ref<void(State &, ValueRange scores)> body) {
    state = State::resume(
        ring, forRange(b, band.firstTile, band.endTile, 1, state.getValues(),
                       [&](Index tile, ValueRange values) {
                         State next = State::resume(ring, values);
                         body(next, findScores(ring, next, warp, tile));
                         return next.getValues();
                       }));
  };

  sweep([&](State &next, ValueRange scores) {
    Values powers = fold(next, scores, /*scalesOutput=*/plan.sweepsOnce);
    if (plan.sweepsOnce)
      addValues(ring, next, powers);
  });
  Values factors(2, makeFloat(1 / getLift()));
  for (auto [sum, factor] : llvm::zip(state.sums, factors)) {
    sum = combineQuarters(b, sum, add);
    if (plan.sweepsOnce)
      factor = b.create<arith::DivFOp>(factor, sum);
  }
  if (!plan.sweepsOnce) {
    State whole = state;
    sweep([&](State &next, ValueRange scores) {
      addValues(ring, next, findShares(whole, scores));
    });
  }
  store(band, state.output, factors);
}

} // namespace tercet::hopper
