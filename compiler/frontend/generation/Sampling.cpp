// Sampling needs no sort. The least probability that top-k or top-p keeps is
// found a bit at a time, and a token is drawn as the greatest of the logits
// plus Gumbel noise. Each step is a reduction of rows, which every device has.

#include "compiler/frontend/generation/Sampling.h"

#include "compiler/frontend/builder/Repeat.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

Tensor foldRows(Builder &builder, Combiner combiner, Type type,
                ArrayRef<Access> inputs, Formula formula) {
  return reduce(builder, inputs[0].tensor.shape, 0U, combiner, type, inputs,
                formula);
}

using Asks = function_ref<Scalar(const Scalar &setting)>;

Scalar isPositive(const Scalar &setting) { return setting > 0; }

/// The host counts them in its own copy of that input, and so waits for no GPU.
Expr countAskers(Builder &builder, const Tensor &settings, Asks asks) {
  ImplicitLocOpBuilder &ir = builder.ir;
  Value all = builder.materialize(settings);
  return builder.sizes.define(forRange(
      ir, 0, builder.sizes.materialize(settings.shape[0]), 1,
      Value(Index(ir, 0)), [&](Index row, ValueRange count) {
        Scalar setting(ir, ir.create<tensor::ExtractOp>(all, Value(row)),
                       settings.type);
        return Values{(Index(ir, count[0]) + 1)
                          .onlyIf(asks(setting).getValue(), count[0])};
      })[0]);
}

/// Repeats `step` on one tensor, but only if there are `askers`.
FailureOr<Tensor> repeatIfAsked(
    Builder &builder, const Expr &askers, int64_t times, const Tensor &start,
    function_ref<FailureOr<Tensor>(const Expr &turn, const Tensor &)> step) {
  FailureOr<Turn> done =
      repeat(builder, select(less(0, askers), times, 0), {{start}},
             [&](const Expr &turn, const Tensors &state) -> FailureOr<Turn> {
               FailureOr<Tensor> next = step(turn, state[0]);
               if (failed(next))
                 return failure();
               return Turn{{*next}};
             });
  if (failed(done))
    return failure();
  return done->state[0];
}

/// For each row of `odds`, which lie from 0 to 1, the greatest bound such that
/// `measure` of the odds that reach it adds up to `wanted`. Floats that are not
/// negative have the order of their bits. It is 0 for a row that wants nothing.
FailureOr<Tensor> findBound(Builder &builder, const Tensor &odds,
                            const Tensor &wanted, const Expr &askers,
                            Formula measure) {
  constexpr int64_t kBitsOfOne = 30;
  Type f32 = odds.type, i32 = builder.ir.getI32Type();
  auto tryBit = [&](const Expr &turn, const Tensor &bounds) {
    Tensor raised =
        generate(builder, bounds.shape, f32, access(bounds), [&](Body &in) {
          Scalar bits = in[0].bitcast(i32);
          return (bits | bits.like(1 << (kBitsOfOne - 1))
                             .apply<arith::ShRUIOp>(in.size(turn).to(i32)))
              .bitcast(f32);
        });
    Tensor found = foldRows(
        builder, Combiner::Sum, f32, {access(odds), access(raised)},
        [&](Body &in) { return (in[0] >= in[1]).select(measure(in), 0); });
    return generate(
        builder, bounds.shape, f32,
        {access(bounds), access(raised), access(found), access(wanted)},
        [](Body &in) {
          return ((in[3] > 0) & (in[2] >= in[3])).select(in[1], in[0]);
        });
  };
  return repeatIfAsked(
      builder, askers, kBitsOfOne,
      builder.createFilled(wanted.shape, Scalar::constant(builder.ir, f32, 0)),
      tryBit);
}

/// MurmurHash3's last step, on a u32.
Scalar scramble(Scalar x) {
  auto fold = [&](int bits) {
    return x ^ x.apply<arith::ShRUIOp>(x.like(bits));
  };
  x = fold(16) * 0x85ebca6bU;
  x = fold(13) * 0xc2b2ae35U;
  return fold(16);
}

Scalar makeGumbelNoise(Body &in, const Scalar &seed, const Scalar &token) {
  Type u32 = in.ir.getIntegerType(32, /*isSigned=*/false);
  Scalar high = seed.apply<arith::ShRUIOp>(seed.like(32)).to(u32);
  Scalar bits =
      scramble(scramble(scramble(token.to(u32)) ^ seed.to(u32)) + high);
  // 23 bits and a half are exact, and lie strictly between 0 and 1.
  Scalar uniform =
      (bits.apply<arith::ShRUIOp>(bits.like(9)).to(in.ir.getF32Type()) + 0.5) *
      0x1p-23;
  return -(-uniform.apply<math::LogOp>()).apply<math::LogOp>();
}

/// Logits whose greatest is at the token that is drawn.
FailureOr<Tensor> perturb(Builder &builder, const Tensor &logits,
                          const Sampling &how) {
  Type f32 = logits.type;
  Tensor greatest =
      foldRows(builder, Combiner::Max, f32, access(logits), firstInput);
  Tensor cooled = generate(
      builder, logits.shape, f32,
      {access(logits), access(greatest), access(how.temperature)},
      [](Body &in) { return (in[0] - in[1]) / (in[2] > 0).select(in[2], 1); });
  Tensor odds = generate(builder, logits.shape, f32, access(cooled),
                         [](Body &in) { return in[0].apply<math::ExpOp>(); });
  FailureOr<Tensor> byCount =
      findBound(builder, odds, convert(builder, how.topK, f32),
                countAskers(builder, how.topK, isPositive),
                [](Body &in) { return in[0].like(1); });
  if (failed(byCount))
    return failure();
  Tensor kept =
      foldRows(builder, Combiner::Sum, f32, {access(odds), access(*byCount)},
               [](Body &in) { return (in[0] >= in[1]).select(in[0], 0); });
  // The likeliest token has odds of 1, and always stays.
  Tensor wanted = generate(
      builder, kept.shape, f32, {access(kept), access(how.topP)},
      [](Body &in) { return (in[1] < 1).select((in[0] * in[1]).max(1), 0); });
  FailureOr<Tensor> byMass = findBound(
      builder, odds, wanted,
      countAskers(builder, how.topP, [](const Scalar &p) { return p < 1; }),
      firstInput);
  if (failed(byMass))
    return failure();
  enum Input : uint8_t {
    kLogit,
    kCooled,
    kOdds,
    kByCount,
    kByMass,
    kTemperature,
    kSeed
  };
  return generate(
      builder, logits.shape, f32,
      {access(logits), access(cooled), access(odds), access(*byCount),
       access(*byMass), access(how.temperature), access(how.seed)},
      [](Body &in) {
        Scalar noisy =
            in[kCooled] + makeGumbelNoise(in, in[kSeed], in.index(1));
        Scalar isCut = in[kOdds] < in[kByCount].max(in[kByMass]);
        return (in[kTemperature] > 0)
            .select(isCut.select(noisy.like(-INFINITY), noisy), in[kLogit]);
      });
}

} // namespace

FailureOr<Tensor> sample(Builder &builder, const Tensor &logits,
                         const Sampling &how) {
  FailureOr<Tensor> scores = repeatIfAsked(
      builder, countAskers(builder, how.temperature, isPositive), 1, logits,
      [&](const Expr &, const Tensor &x) { return perturb(builder, x, how); });
  if (failed(scores))
    return failure();
  Type i32 = builder.ir.getI32Type();
  Tensor greatest = foldRows(builder, Combiner::Max, logits.type,
                             access(*scores), firstInput);
  Tensor first = foldRows(builder, Combiner::Min, i32,
                          {access(*scores), access(greatest)}, [&](Body &in) {
                            return in[0].equals(in[1]).select(
                                in.index(1).to(i32), INT32_MAX);
                          });
  return generate(
      builder, first.shape, builder.ir.getI64Type(), access(first),
      [](Body &in) { return (in[0] < INT32_MAX).select(in[0], -1); });
}

} // namespace tercet::frontend
