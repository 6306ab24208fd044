// The input is read once, into a bit for each element. An element's place among
// the chosen ones is then the count of the set bits before it, which is summed
// over words, and over groups of words, and so takes little time.

#include "compiler/frontend/onnx/ops/Compaction.h"

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The bits of a word, and the words of a group.
constexpr int64_t kWidth = 32;
/// If no word has more set bits, only those bits are visited.
constexpr int64_t kFewBits = 8;

Scalar getBit(const Scalar &position, Type word) {
  Scalar shift = position.to(word);
  return shift.like(1).apply<arith::ShLIOp>(shift);
}

/// Gives [group, word], with zeros past the end.
Tensor packBits(Builder &builder, const Tensor &x) {
  Type word = builder.ir.getIntegerType(kWidth, /*isSigned=*/false);
  Expr length = x.shape[0], groups = ceilDiv(length, kWidth * kWidth);
  Tensor whole = chooseIf(
      builder, less(length, kWidth),
      [&] {
        return pad(builder, x, Expr(0), kWidth - length,
                   Scalar::constant(builder.ir, x.type, 0));
      },
      [&] { return x; });
  // The last word is read from further back, so that no read needs a mask.
  auto getStart = [](Body &in) {
    return (in.index(0) * kWidth + in.index(1)) * kWidth;
  };
  auto getReadStart = [&](Body &in) {
    return getStart(in).min(in.size(whole.shape[0] - kWidth));
  };
  Tensor read =
      reduce(builder, {groups, kWidth, kWidth}, {0, 1}, Combiner::Sum, word, {},
             [&](Body &in) {
               Scalar element = in.read(whole, getReadStart(in) + in.index(2));
               Scalar bit = getBit(in.index(2), word);
               return element.widen().equals(0).select(bit.like(0), bit);
             });
  return generate(builder, read.shape, word, access(read), [&](Body &in) {
    Scalar early = getStart(in) - getReadStart(in);
    return (early < kWidth)
        .select(in[0].apply<arith::ShRUIOp>(early.min(kWidth - 1).to(word)), 0);
  });
}

/// Gives `count` elements. Those of `values` whose place is past them are
/// dropped.
Tensor place(Builder &builder, const Tensor &values, const Tensor &places,
             const Expr &count) {
  Tensor result =
      builder.createFilled(count, Scalar::constant(builder.ir, values.type, 0));
  Value indices =
      builder.materialize(reshape(builder, places, {places.shape[0], 1}));
  result.value = builder.ir.create<ScatterOp>(
      result.value.getType(), builder.materialize(values), result.value,
      indices, ArrayRef<int64_t>{0}, ArrayRef<int64_t>{0},
      ArrayRef<int64_t>{-1},
      /*unique_indices=*/true, /*drop_out_of_range=*/true);
  return result;
}

/// The position of the set bit of `word` that has `rank` below it, which is
/// less than `kFewBits`.
Scalar findBit(Scalar word, const Scalar &rank) {
  for (int64_t below = 0; below + 1 < kFewBits; ++below)
    word = (rank > below).select(word & (word - 1), word);
  return (~word & (word - 1)).apply<math::CtPopOp>();
}

} // namespace

Tensor invert(Builder &builder, const Tensor &places, const Expr &count) {
  return place(builder,
               generate(builder, places.shape, builder.ir.getI64Type(), {},
                        [](Body &body) { return body.index(0); }),
               places, count);
}

FailureOr<Selection> selectNonZero(Builder &builder, const Tensor &x) {
  Type i64 = builder.ir.getI64Type();
  Tensor words = packBits(builder, x);
  Expr groups = words.shape[0];
  Exprs bits = {groups, kWidth, kWidth};
  Tensor inWord =
      generate(builder, words.shape, words.type, access(words),
               [](Body &in) { return in[0].apply<math::CtPopOp>(); });
  Tensor inGroup = reduce(builder, words.shape, 0U, Combiner::Sum, i64,
                          access(inWord), firstInput);
  FailureOr<Scalar> total =
      builder.readScalar(reduce(builder, groups, {}, Combiner::Sum, i64,
                                access(inGroup), firstInput),
                         "the count");
  FailureOr<Scalar> most =
      builder.readScalar(reduce(builder, words.shape, {}, Combiner::Max,
                                words.type, access(inWord), firstInput),
                         "the count");
  if (failed(total) || failed(most))
    return failure();
  Expr count =
      builder.sizes.define(total->to(builder.ir.getIndexType()).getValue());

  Tensor beforeGroup = lowerUnchecked(
      builder, "CumSum", {inGroup, Tensor::ofElements(i64, {}, {0})},
      {{"exclusive", int64_t{1}}});
  Tensor beforeWord =
      reduce(builder, bits, {0, 1}, Combiner::Sum, words.type,
             access(inWord, {0, 2}), [&](Body &in) {
               return (in.index(2).to(words.type) < in.index(1).to(words.type))
                   .select(in[0], 0);
             });
  // `formula` takes whether an element is chosen, and how many before it are.
  auto forElements = [&](function_ref<Scalar(Body &, Scalar, Scalar)> formula) {
    Tensor all =
        generate(builder, bits, i64,
                 {access(words), access(beforeGroup), access(beforeWord)},
                 [&](Body &in) {
                   Scalar bit = getBit(in.index(2), words.type);
                   Scalar below = (in[0] & (bit - 1)).apply<math::CtPopOp>();
                   return formula(in, (in[0] & bit).equals(bit),
                                  in[1] + (in[2] + below).to(i64));
                 });
    return reshape(builder, all, symbolic::product(bits));
  };
  auto visitAll = [&] {
    return invert(builder,
                  forElements([&](Body &in, Scalar isChosen, Scalar before) {
                    return isChosen.select(before, in.size(count).to(i64));
                  }),
                  count);
  };
  auto visitSetBits = [&] {
    Exprs slots = {groups, kWidth, kFewBits};
    Tensor own = generate(builder, slots, i64, access(words), [&](Body &in) {
      return (in.index(0) * kWidth + in.index(1)) * kWidth +
             findBit(in[0], in.index(2).to(words.type))
                 .to(in.ir.getIndexType());
    });
    Tensor places = generate(
        builder, slots, i64,
        {access(inWord), access(beforeGroup), access(beforeWord)},
        [&](Body &in) {
          Scalar rank = in.index(2).to(words.type);
          return (rank < in[0])
              .select(in[1] + (in[2] + rank).to(i64), in.size(count).to(i64));
        });
    return place(builder, reshape(builder, own, symbolic::product(slots)),
                 reshape(builder, places, symbolic::product(slots)), count);
  };
  Tensor totals = forElements([&](Body &, Scalar isChosen, Scalar before) {
    return before + isChosen.to(i64);
  });
  Expr fullest =
      builder.sizes.define(most->to(builder.ir.getIndexType()).getValue());
  Tensor indices =
      chooseIf(builder, lessEqual(fullest, kFewBits), visitSetBits, visitAll);
  indices.shape = {count};
  return Selection{totals, indices};
}

} // namespace tercet::frontend
