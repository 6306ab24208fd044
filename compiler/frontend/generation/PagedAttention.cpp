#include "compiler/frontend/generation/PagedAttention.h"

#include "compiler/frontend/builder/Repeat.h"
#include "compiler/frontend/builder/Rounding.h"
#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

Expr readEntry(Builder &builder, const Tensor &vector, const Expr &index) {
  Value entry = builder.ir.create<tensor::ExtractOp>(
      builder.materialize(vector), builder.sizes.materialize(index));
  return builder.toSize({builder.ir, entry, vector.type});
}

/// `count` of a sequence's tokens from `first` on, as [group, token, width].
Tensor readPages(Builder &builder, const Batch &batch, const Cached &cached,
                 const Expr &sequence, const Expr &first, const Expr &count) {
  const Tensor &cache = cached.elements;
  Type f32 = builder.ir.getF32Type();
  return generate(
      builder, {cache.shape[1], count, cache.shape[3]}, f32, {}, [&](Body &in) {
        Scalar position = in.index(1) + in.size(first),
               size = position.like(kPageTokens);
        // The host has seen that the table is wide enough. The clamp shows it.
        Scalar entry =
            position.apply<arith::DivUIOp>(size).apply<arith::MinUIOp>(
                in.size(batch.pageTable.shape[1] - 1));
        Scalar page = in.read(batch.pageTable, {in.size(sequence), entry});
        // A GPU runs on after the table's check has failed, on any values.
        page = page.to(position.getType())
                   .apply<arith::MinUIOp>(in.size(cache.shape[0] - 1));
        Scalar element =
            in.read(cache, {page, in.index(0),
                            position.apply<arith::RemUIOp>(size), in.index(2)})
                .to(f32);
        return cached.scales ? element * in.read(*cached.scales,
                                                 {in.index(0), in.index(2)})
                             : element;
      });
}

/// The queries are the last of the sequence.
Tensor attend(Builder &builder, const Tensor &queries, const Tensor &keys,
              const Tensor &values, const Scoring &scoring) {
  enum Loop : uint8_t { kGroup, kHead, kQuery, kColumn, kSummed };
  const Expr &tokens = queries.shape[0], &groups = queries.shape[1],
             &heads = queries.shape[2], &width = queries.shape[3],
             &seen = keys.shape[1];
  Type f32 = queries.type;
  Loops rows = loopRange(0, kSummed);
  auto multiply = [](Body &in) { return in[0] * in[1]; };
  Tensor scores = reduce(builder, {groups, heads, tokens, seen, width}, rows,
                         Combiner::Sum, f32,
                         {access(queries, {kQuery, kGroup, kHead, kSummed}),
                          access(keys, {kGroup, kColumn, kSummed})},
                         multiply);
  scores = generate(builder, scores.shape, f32, access(scores), [&](Body &in) {
    Scalar age = in.index(kQuery) + in.size(seen - tokens) - in.index(kColumn);
    Scalar score = in[0] * scoring.scale;
    if (scoring.cap > 0)
      score = (score / scoring.cap).apply<math::TanhOp>() * scoring.cap;
    return (scoring.window > 0 ? (age >= 0) & (age < scoring.window) : age >= 0)
        .select(score, -INFINITY);
  });
  Tensor shares = scoring.sinks
                      ? softmaxWithSinks(builder, scores,
                                         access(reshape(builder, *scoring.sinks,
                                                        {groups, heads})))
                      : softmax(builder, scores, kColumn);
  Tensor mixed = reduce(builder, {groups, heads, tokens, width, seen}, rows,
                        Combiner::Sum, f32,
                        {access(shares, {kGroup, kHead, kQuery, kSummed}),
                         access(values, {kGroup, kSummed, kColumn})},
                        multiply);
  return transpose(builder, mixed, {kQuery, kGroup, kHead, kColumn});
}

} // namespace

Batch describeBatch(Builder &builder, const Expr &tokens, const Tensor &ends,
                    const Tensor &lengths, const Tensor &pageTable,
                    int64_t context) {
  Type i64 = ends.type;
  const Expr &sequences = ends.shape[0];
  Tensor owners = reduce(
      builder, {tokens, sequences}, 0U, Combiner::Sum, i64, access(ends, 1U),
      [&](Body &in) { return in[0] <= in.index(0).to(i64); });
  auto getOwner = [&](Body &in) {
    return in.checkIndex(in[0], sequences, /*wraps=*/false);
  };
  Tensor positions =
      generate(builder, tokens, i64, access(owners), [&](Body &in) {
        Scalar owner = getOwner(in);
        return in.read(lengths, owner) - in.read(ends, owner) +
               in.index(0).to(i64);
      });
  Tensor slots =
      generate(builder, {tokens, 2}, i64, {access(owners), access(positions)},
               [&](Body &in) {
                 Scalar position = in.checkIndex(
                     in[1], min(pageTable.shape[1], context) * kPageTokens,
                     /*wraps=*/false);
                 return in.index(1).equals(0).select(
                     in.read(pageTable, {getOwner(in), position / kPageTokens}),
                     in[1] % kPageTokens);
               });
  return {ends, lengths, pageTable, owners, positions, slots, context};
}

Tensor checkPageTable(Builder &builder, const Batch &batch, const Expr &pages) {
  const Tensor &table = batch.pageTable;
  return generate(builder, table.shape, table.type,
                  {access(table), access(batch.lengths)}, [&](Body &in) {
                    Scalar isUsed =
                        (in.index(1) * kPageTokens).to(table.type) < in[1];
                    return in.checkIndex(isUsed.select(in[0], 0), pages,
                                         /*wraps=*/false);
                  });
}

Tensor writeToCache(Builder &builder, const Batch &batch, const Tensor &cache,
                    const Tensor &fresh) {
  Tensor rounded =
      generate(builder, fresh.shape, cache.type, access(fresh),
               [&](Body &in) { return Rounding().convert(in[0], cache.type); });
  Value before = builder.materialize(cache),
        updates = builder.materialize(rounded);
  using Dims = SmallVector<int64_t>;
  Value after = builder.ir.create<ScatterOp>(
      before.getType(), updates, before, builder.materialize(batch.slots),
      /*batch_dims=*/Dims{0}, /*index_dims=*/Dims{0, 2},
      /*update_dims=*/Dims{-1, 1, 3}, /*unique_indices=*/true);
  return {.type = cache.type, .shape = cache.shape, .value = after};
}

FailureOr<Tensor> attendToCache(Builder &builder, const Batch &batch,
                                const Tensor &queries, const Cached &keys,
                                const Cached &values, const Scoring &scoring) {
  Sizes &sizes = builder.sizes;
  int64_t window = scoring.window;
  Expr mostPages =
      select(equal(keys.elements.shape[0], 0), 0, batch.pageTable.shape[1]);
  // The state starts as the queries, and each sequence replaces its own.
  auto addSequence = [&](bool isAlone, const Expr &sequence,
                         const Tensors &state) -> FailureOr<Turn> {
    Expr begin = sizes.makeOpaque(
        select(equal(sequence, 0), 0,
               readEntry(builder, batch.ends, max(sequence - 1, 0))));
    Expr end = readEntry(builder, batch.ends, sequence),
         length = readEntry(builder, batch.lengths, sequence);
    if (failed(sizes.require(
            both(between(0, begin, end), lessEqual(end, queries.shape[0])),
            "sequence {} has the tokens from {} to {}, of {}",
            {sequence, begin, end, queries.shape[0]})) ||
        failed(sizes.require(between(end - begin, length, batch.context),
                             "sequence {} has a length of {}; expected {} to "
                             "{}, which is the model's context",
                             {sequence, length, end - begin, batch.context})) ||
        failed(sizes.require(lessEqual(ceilDiv(length, kPageTokens), mostPages),
                             "sequence {} has too few pages for {} tokens",
                             {sequence, length})))
      return failure();
    Slice own(queries);
    own.starts[0] = begin;
    if (!isAlone)
      own.sizes[0] = sizes.makeOpaque(max(end - begin, 0));
    Expr first =
        window > 0
            ? sizes.makeOpaque(max(length - own.sizes[0] - window + 1, 0))
            : 0;
    Expr seen = sizes.makeOpaque(max(length - first, 0));
    Tensor ownQueries =
        isAlone ? queries : extractSlice(builder, state[0], own);
    Tensor ownKeys = readPages(builder, batch, keys, sequence, first, seen);
    Tensor ownValues = readPages(builder, batch, values, sequence, first, seen);
    Tensor mixed = attend(builder, ownQueries, ownKeys, ownValues, scoring);
    if (isAlone)
      return Turn{{mixed}};
    Tensor all = state[0];
    all.value = builder.ir.create<tensor::InsertSliceOp>(
        builder.materialize(mixed), builder.materialize(state[0]),
        sizes.fold(own.starts), sizes.fold(own.sizes), sizes.fold(own.steps));
    return Turn{{all}};
  };
  // A sequence that has all the tokens needs no slices.
  const Expr &sequences = batch.ends.shape[0];
  Expr isAlone = equal(sequences, 1);
  FailureOr<Turn> done = repeat(builder, select(isAlone, 1, 0), {{queries}},
                                std::bind_front(addSequence, true));
  if (succeeded(done))
    done = repeat(builder, select(isAlone, 0, sequences), {done->state},
                  std::bind_front(addSequence, false));
  if (failed(done))
    return failure();
  return done->state[0];
}

} // namespace tercet::frontend
