// A row is cut into runs of one length. Its k best elements lie in the k runs
// that have the best maxima, so each round keeps only those, and cuts them into
// shorter runs for the next. The rounds together read the row about twice.

#include "compiler/frontend/onnx/ops/Tournament.h"

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/PowerOfTwo.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Loop : uint8_t { kRow, kRun, kOther };

class Tournament {
public:
  /// `x` is [row, element].
  Tournament(Builder &builder, const Tensor &x, bool descends)
      : builder(builder), x(x), descends(descends),
        keyType(builder.ir.getIntegerType(
            std::max(x.type.getIntOrFloatBitWidth(), 32U))),
        i64(builder.ir.getI64Type()) {}

  /// Gives the starts of all the runs of that length.
  Tensor enter(const Expr &length) {
    return generate(builder, {x.shape[0], ceilDiv(x.shape[1], length)}, i64, {},
                    [&](Body &in) { return in.index(kRun) * in.size(length); });
  }

  /// Gives the starts of the `count` best runs, in order. A run that crosses
  /// the end of the row is read from further back, and so may be placed too
  /// high. A round of longer runs than 1 therefore needs to keep one more.
  Tensor playRound(const Tensor &starts, const Expr &length,
                   const Expr &count) {
    Expr rows = starts.shape[0], runs = starts.shape[1];
    Tensor maxima = reduce(
        builder, {rows, runs, length}, {kRow, kRun}, Combiner::Max, keyType,
        access(starts), [&](Body &in) {
          Scalar start =
              in[0].to(in.ir.getIndexType()).min(in.size(x.shape[1] - length));
          return getKey(in.read(x, {in.index(kRow), start + in.index(kOther)}));
        });
    // Of equal keys, the first wins. Narrow ones have room for that in an i64.
    bool holdsStart = keyType != i64;
    Tensor keys = generate(
        builder, starts.shape, i64, {access(maxima), access(starts)},
        [&](Body &in) {
          Scalar key =
              (in[1] < in.size(x.shape[1]).to(i64))
                  .select(in[0], Scalar::extreme(in.ir, keyType, false))
                  .to(i64);
          return holdsStart ? key * 0x1p32 + (-in[1] + (0x1p32 - 1)) : key;
        });
    Loops own = {kRow, kRun}, other = {kRow, kOther};
    Tensor ranks =
        reduce(builder, {rows, runs, runs}, own, Combiner::Sum, i64,
               {access(keys, other), access(keys, own), access(starts, other),
                access(starts, own)},
               [&](Body &in) {
                 return holdsStart ? in[0] > in[1]
                                   : (in[0] > in[1]) | (in[0].equals(in[1]) &
                                                        (in[2] < in[3]));
               });
    return reduce(builder, {rows, count, runs}, own, Combiner::Sum, i64,
                  {access(ranks, other), access(starts, other)}, [](Body &in) {
                    return in[0]
                        .equals(in.index(kRun).to(in[0].getType()))
                        .select(in[1], 0);
                  });
  }

  /// Cuts each run of `length` into `parts` of `shorter`. If it has fewer, the
  /// others lie past the end of the row.
  Tensor divide(const Tensor &starts, const Expr &length, int64_t parts,
                const Expr &shorter) {
    Expr rows = starts.shape[0], runs = starts.shape[1];
    Tensor finer =
        generate(builder, {rows, parts, runs}, i64, access(starts, {0, 2}),
                 [&](Body &in) {
                   Scalar offset = in.index(1) * in.size(shorter);
                   return in[0] + (offset < in.size(length))
                                      .select(offset, in.size(x.shape[1]))
                                      .to(i64);
                 });
    return reshape(builder, finer, {rows, runs * parts});
  }

private:
  /// An integer that is greater for a better element. Zeros tie, and so do
  /// NaNs.
  Scalar getKey(const Scalar &element) const {
    if (element.isFloat()) {
      // The bits of a NaN are not specified, so none of them is read.
      Scalar wide = element.widen(), infinity = wide.like(HUGE_VAL);
      Scalar size =
          (wide.abs() < infinity).select(wide.abs(), infinity).bitcast(keyType);
      Scalar key =
          wide.equals(wide).select((wide < 0).select(-size, size), size + 1);
      return descends ? key : ~key;
    }
    Scalar key = element.to(keyType);
    if (element.isUnsigned())
      key = key ^ -std::ldexp(
                      1, static_cast<int>(keyType.getIntOrFloatBitWidth()) - 1);
    return descends ? key : ~key;
  }

  Builder &builder;
  const Tensor &x;
  bool descends;
  Type keyType;
  Type i64;
};

/// Plays until the runs are single elements, and gives those that are left.
Tensor playHeats(Builder &builder, Tournament &tournament, const Tensor &x,
                 const Expr &kept, int64_t parts) {
  ImplicitLocOpBuilder &ir = builder.ir;
  Sizes &sizes = builder.sizes;
  Expr first =
      roundUpToPowerOfTwo(builder, max(ceilDiv(x.shape[1], kept * parts), 1));
  Tensor starts = tournament.enter(first);
  // The first round may have fewer runs than the others.
  Type type = RankedTensorType::get(
      {x.shape[0].getInt64().value_or(ShapedType::kDynamic),
       ShapedType::kDynamic},
      starts.type);
  Value one = sizes.materialize(1);
  auto resume = [&](Value value) {
    Expr runs = sizes.define(ir.create<tensor::DimOp>(value, 1));
    return Tensor{
        .type = starts.type, .shape = {x.shape[0], runs}, .value = value};
  };
  auto buildCondition = [&](OpBuilder &, Location, ValueRange state) {
    ir.create<scf::ConditionOp>(
        ir.create<arith::CmpIOp>(arith::CmpIPredicate::ugt, state[0], one),
        state);
  };
  auto buildStep = [&](OpBuilder &, Location, ValueRange state) {
    Sizes::Scope scope(sizes, 1);
    Expr length = sizes.define(
             state[0], {symbolic::Integer(1), symbolic::Integer(INT64_MAX)}),
         shorter = ceilDiv(length, parts);
    Tensor next =
        tournament.divide(tournament.playRound(resume(state[1]), length, kept),
                          length, parts, shorter);
    ir.create<scf::YieldOp>(
        ValueRange{sizes.materialize(shorter),
                   builder.castTo(builder.materialize(next), type)});
  };
  SmallVector<Value> state = {
      sizes.materialize(first),
      builder.castTo(builder.materialize(starts), type)};
  return resume(ir.create<scf::WhileOp>(ValueRange(state).getTypes(), state,
                                        buildCondition, buildStep)
                    .getResult(1));
}

} // namespace

Tensor holdTournament(Builder &builder, const Tensor &x, const Expr &k,
                      bool descends) {
  // More parts make fewer rounds, but longer ones.
  constexpr int64_t kFewWinners = 256, kShortRow = 64;
  int64_t parts = k.getInt64().value_or(0) <= kFewWinners ? 4 : 2;
  Exprs shape = x.shape;
  Expr length = shape.pop_back_val();
  Tensor rows = reshape(builder, x, {symbolic::product(shape), length});
  shape.push_back(k);
  if (builder.isEmpty(shape))
    return builder.createEmpty(shape, builder.ir.getI64Type());

  Tournament tournament(builder, rows, descends);
  Tensor finalists =
      builder.sizes.proves(lessEqual(length, max((k + 1) * parts, kShortRow)))
          ? tournament.enter(1)
          : playHeats(builder, tournament, rows, k + 1, parts);
  return reshape(builder, tournament.playRound(finalists, 1, k), shape);
}

} // namespace tercet::frontend
