// A bitonic network, in which every step is elementwise. Each merge starts by
// comparing mirror images, so all steps put the lesser first, and one whose
// partner is past the end does nothing.

#include "compiler/frontend/builder/Sort.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::frontend {

Scalar compare(const Scalar &x, const Scalar &y) {
  Type i32 = IntegerType::get(x.getType().getContext(), 32);
  auto follows = [&](const Scalar &first, const Scalar &second) {
    Scalar isGreater = first > second;
    if (first.isFloat())
      isGreater = isGreater | (first.isNaN() > second.isNaN());
    return isGreater.to(i32);
  };
  return follows(x.widen(), y.widen()) - follows(y.widen(), x.widen());
}

/// Orders each element with the one whose place differs in the bits of `mask`.
static Tensor exchange(Builder &builder, const Tensor &order,
                       const Scalar &mask, Comparison comparison) {
  unsigned last = order.getRank() - 1;
  auto getPartner = [&](Body &body) {
    Scalar own = body.index(last), other = own ^ mask;
    return (other < body.size(order.shape[last])).select(other, own);
  };
  Tensor partners =
      generate(builder, order.shape, order.type, {}, [&](Body &body) {
        Scalars position = body.indices(loopRange(0, last));
        position.push_back(getPartner(body));
        return body.read(order, position);
      });
  return generate(
      builder, order.shape, order.type,
      {access(order), access(partners), access(comparison(order, partners))},
      [&](Body &in) {
        Scalar precedes = (in[2] < 0) | (in[2].equals(0) & (in[0] < in[1]));
        return precedes.equals(in.index(last) < getPartner(in))
            .select(in[0], in[1]);
      });
}

Tensor sortIndices(Builder &builder, ArrayRef<Expr> shape,
                   Comparison comparison) {
  ImplicitLocOpBuilder &ir = builder.ir;
  Tensor order = generate(builder, shape, ir.getI64Type(), {}, [&](Body &body) {
    return body.index(shape.size() - 1);
  });
  if (builder.isEmpty(shape))
    return order;
  // The length of the runs that are being merged, and the distance.
  Value one = builder.sizes.materialize(1);
  Value length = builder.sizes.materialize(shape.back());
  SmallVector<Value> start = {one, one, order.value};
  auto buildCondition = [&](OpBuilder &, Location, ValueRange state) {
    ir.create<scf::ConditionOp>(
        ir.create<arith::CmpIOp>(arith::CmpIPredicate::ult, state[0], length),
        state);
  };
  auto buildStep = [&](OpBuilder &, Location, ValueRange state) {
    Sizes::Scope scope(builder.sizes, 1);
    Scalar run(ir, state[0], ir.getIndexType());
    Scalar distance(ir, state[1], ir.getIndexType());
    order.value = state[2];
    Tensor next = exchange(builder, order,
                           distance.equals(run).select(run * 2 - 1, distance),
                           comparison);
    Scalar isMerged = distance.equals(1);
    ir.create<scf::YieldOp>(
        ValueRange{isMerged.select(run * 2, run).getValue(),
                   isMerged.select(run * 2, distance / 2).getValue(),
                   builder.castTo(next.value, state[2].getType())});
  };
  Value sorted = ir.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                         buildCondition, buildStep)
                     .getResult(2);
  order.value = sorted;
  return order;
}

} // namespace tercet::frontend
