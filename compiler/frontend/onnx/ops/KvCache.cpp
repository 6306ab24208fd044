#include "compiler/frontend/onnx/ops/KvCache.h"

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Heads.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {

static Tensor takeFirst(Builder &builder, const Tensor &cache,
                        const Expr &places) {
  Slice used(cache);
  used.sizes[kToken] = places;
  return extractSlice(builder, cache, used);
}

FailureOr<Step> Step::read(Builder &builder, const Tensor &lastPlaces,
                           const Tensor &totalLength, const Tensor *counts,
                           const Expr &batch, const Expr &tokens) {
  Sizes &sizes = builder.sizes;
  FailureOr<Expr> total =
      builder.readInteger(totalLength, "total_sequence_length");
  if (failed(total) ||
      failed(sizes.requireEqual(symbolic::product(lastPlaces.shape), batch,
                                "the size of seqlens_k")) ||
      (counts &&
       failed(requireShape(builder, *counts, batch, "query_seqlens"))) ||
      failed(sizes.require(
          lessEqual(counts ? Expr(0) : tokens, *total),
          "total_sequence_length is {}, but there are {} new tokens",
          {*total, tokens})))
    return failure();

  Type i64 = builder.ir.getI64Type();
  Step step{.tokens = tokens, .total = *total};
  step.lengths =
      generate(builder, batch, i64, access(reshape(builder, lastPlaces, batch)),
               [&](Body &in) { return in[0].to(i64) + 1; });
  if (counts)
    step.counts = convert(builder, *counts, i64);
  auto find = [&](Combiner end, const Tensor &each) {
    return builder.readInteger(
        reduce(builder, batch, {}, end, i64, access(each), firstInput),
        "a length");
  };
  FailureOr<Expr> shortest = find(Combiner::Min, step.lengths),
                  longest = find(Combiner::Max, step.lengths);
  if (failed(shortest) || failed(longest))
    return failure();
  // With no sequence at all, these are the ends of the type.
  step.shortest = sizes.makeOpaque(min(*shortest, *total));
  step.longest = sizes.makeOpaque(max(*longest, 0));
  Expr least =
      counts ? min(*total, 1) : select(step.isFirst(), min(tokens, 1), tokens);
  if (failed(sizes.require(lessEqual(step.longest, *total),
                           "seqlens_k gives a length of {}, but "
                           "total_sequence_length is {}",
                           {step.longest, *total})) ||
      failed(sizes.require(
          lessEqual(least, step.shortest),
          "seqlens_k gives a length of {}, but there are {} new tokens",
          {step.shortest, tokens})))
    return failure();
  step.starts = generate(builder, batch, i64, access(step.lengths),
                         [&](Body &in) { return step.getStart(in, in[0]); });
  step.before = step.longest - tokens;
  if (!step.counts)
    return step;

  Tensor margins =
      generate(builder, batch, i64, {access(*step.counts), access(step.starts)},
               [&](Body &in) {
                 return in[0].min(in.size(tokens).to(i64) - in[0]).min(in[1]);
               });
  FailureOr<Expr> margin = find(Combiner::Min, margins),
                  before = find(Combiner::Max, step.starts);
  if (failed(margin) || failed(before) ||
      failed(sizes.require(lessEqual(0, *margin),
                           "query_seqlens must be from 0 to the {} new tokens, "
                           "and within each length",
                           tokens)))
    return failure();
  step.before = sizes.makeOpaque(max(*before, 0));
  return step;
}

Scalar Step::getStart(Body &body, const Scalar &length) const {
  if (counts)
    return length - body.read(*counts, body.index(0)).to(length.getType());
  Scalar start = length - body.size(tokens).to(length.getType());
  return body.size(isFirst()).equals(0).select(start, 0);
}

Tensor KvCache::extend(const Tensor &cache, const Expr &places) const {
  Exprs none(cache.getRank(), 0), more = none;
  more[kToken] = places;
  return pad(builder, cache, none, more,
             Scalar::constant(builder.ir, cache.type, 0));
}

FailureOr<KvCache::Update> KvCache::append(const Tensor *past,
                                           const Tensor &fresh) const {
  Exprs none = fresh.shape;
  none[kToken] = 0;
  if (!past)
    return grow(builder.createEmpty(none, fresh.type), fresh);
  if (failed(checkRank(builder, *past, "the past", 4, 4)))
    return failure();
  return slides ? slide(*past, fresh) : grow(*past, fresh);
}

FailureOr<KvCache::Update> KvCache::grow(const Tensor &past,
                                         const Tensor &fresh) const {
  const Expr &capacity = past.shape[kToken];
  if (failed(builder.sizes.require(
          lessEqual(step.before, capacity),
          "seqlens_k says that {} tokens came before, but the past has only {}",
          {step.before, capacity})))
    return failure();
  // Only a cache that is not padded can be updated in place.
  Expr fits = capacity == 0 ? 0 : lessEqual(step.total, capacity);
  Tensor roomy = chooseIf(
      builder, fits, [&] { return past; },
      [&] { return extend(past, max(step.total - capacity, 0)); });
  roomy.shape = past.shape;
  roomy.shape[kToken] = max(step.total, capacity);
  FailureOr<Tensor> present =
      lowerAs(builder, "TensorScatter", {roomy, fresh, step.starts});
  if (failed(present))
    return failure();
  return Update{*present, *present, step.total, step.lengths};
}

FailureOr<KvCache::Update> KvCache::slide(const Tensor &past,
                                          const Tensor &fresh) const {
  const Expr &capacity = past.shape[kToken];
  if (failed(builder.sizes.require(
          lessEqual(window, capacity),
          "the past has {} places, too few for a window of {}",
          {capacity, window})))
    return failure();
  // A full cache drops all but the part of the window that is still needed.
  auto countDropped = [&](Body &in, const Scalar &seen) {
    Scalar places = in.size(capacity).to(seen.getType());
    Scalar batch = places - window + 1;
    return ((seen - places).max(0) + batch - 1) / batch * batch;
  };
  // Counts places from the first token that the past holds.
  auto relate = [&](const Tensor &counts) {
    return generate(builder, counts.shape, counts.type,
                    {access(counts), access(step.starts)},
                    [&](Body &in) { return in[0] - countDropped(in, in[1]); });
  };
  FailureOr<Tensor> all =
      lowerAs(builder, "TensorScatter",
              {extend(past, step.tokens), fresh, relate(step.starts)});
  if (failed(all))
    return failure();
  Tensor shifts =
      generate(builder, step.starts.shape, step.starts.type,
               {access(step.lengths), access(step.starts)}, [&](Body &in) {
                 return countDropped(in, in[0]) - countDropped(in, in[1]);
               });
  Tensor present =
      generate(builder, past.shape, past.type, access(shifts), [&](Body &in) {
        Scalars at = in.indices(loopRange(0, past.getRank()));
        at[kToken] = (at[kToken] + in[0].to(in.ir.getIndexType()))
                         .min(in.size(all->shape[kToken] - 1));
        return in.read(*all, at);
      });
  return Update{present, *all, all->shape[kToken], relate(step.lengths)};
}

Tensor KvCache::readKeys(const Update &update) const {
  return takeFirst(builder, update.tokens, update.places);
}

Tensor KvCache::readValues(const Update &update) const {
  auto clear = [&] {
    Tensor used = takeFirst(builder, update.tokens, update.places);
    return generate(builder, used.shape, used.type,
                    {access(used), access(update.lengths)}, [&](Body &in) {
                      Scalar place = in.index(kToken).to(in[1].getType());
                      Scalar isSeen = place < in[1];
                      if (window > 0)
                        isSeen = isSeen &
                                 (step.getStart(in, in[1]) - place < window);
                      return isSeen.select(in[0], 0);
                    });
  };
  if (slides)
    return clear();
  // Usually some token sees each place, and the cache is read where it lies.
  Expr seesAll = equal(step.shortest, step.total);
  if (window > 0)
    seesAll =
        both(seesAll, less(step.counts ? step.before : step.total - step.tokens,
                           window));
  return takeFirst(builder,
                   chooseIf(
                       builder, seesAll, [&] { return update.tokens; }, clear),
                   update.places);
}

} // namespace tercet::frontend
