// The steps that hold others.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

constexpr int kMaxDepth = 2;

/// Some steps on `x`, inside a region.
Value addBody(Draft &draft, Node x, int64_t steps) {
  draft.nest([&] {
    for (int64_t i = 0; i < steps; ++i)
      x = addStep(draft, draft.nodes.emplace_back(x)).value_or(x);
  });
  return x.value;
}

/// From 0 to 2, and known only at run time.
Index addSmallCount(Draft &draft, const Node &x) {
  if (draft.choose.oneIn(2))
    for (int64_t i = 0; i < x.getRank(); ++i)
      if (!x.dims[i].isStatic())
        return draft.getSize(x, i) % 3;
  Builder &b = draft.b;
  Node count =
      draft.addLeaf(b.getI32Type(), {}, [](Random &, size_t call, int64_t) {
        return (call + 2) % 3;
      });
  // The host must then wait for a kernel.
  if (draft.choose.oneIn(3))
    count =
        draft.map(draft.whole(count), b.getI32Type(), {}, [&](ValueRange in) {
          return apply(draft, "math.absi", in[0]);
        });
  return {b, Value(b.create<arith::IndexCastOp>(
                 b.getIndexType(),
                 b.create<tensor::ExtractOp>(count.value, ValueRange())))};
}

/// `forRange`, spelled as `scf.while`.
Values repeatWhile(Builder &b, Index count, ValueRange carried,
                   function_ref<Values(Index, ValueRange)> body) {
  Values initial = {Index(b, 0)};
  llvm::append_range(initial, carried);
  Value end = count;
  auto loop = b.create<scf::WhileOp>(ValueRange(initial).getTypes(), initial,
                                     nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange before = loop.getBeforeArguments(),
             after = loop.getAfterArguments();
  b.create<scf::ConditionOp>(Index(b, before[0]) < end, before);
  b.setInsertionPointToStart(loop.getAfterBody());
  Index turn(b, after[0]);
  Values next = body(turn, after.drop_front());
  next.insert(next.begin(), turn + 1);
  b.create<scf::YieldOp>(next);
  return loop.getResults().drop_front();
}

} // namespace

Node addLoop(Draft &draft, Node x) {
  if (draft.depth == kMaxDepth)
    return addUnary(draft, x);
  Index count = addSmallCount(draft, x);
  int64_t steps = 1 + draft.choose.below(2);
  bool isWhile = draft.choose.oneIn(3);
  // Two tensors change places in each turn.
  Values carried = {x.value};
  if (draft.choose.oneIn(3))
    carried.push_back(draft.obtain(x.getElement(), x.dims).value);
  auto body = [&](Index, ValueRange values) {
    Values next(values.drop_front());
    next.push_back(addBody(draft, {values[0], x.dims}, steps));
    return next;
  };
  Values results = isWhile ? repeatWhile(draft.b, count, carried, body)
                           : forRange(draft.b, 0, count, 1, carried, body);
  if (results.size() > 1)
    draft.nodes.push_back({results[0], x.dims});
  return {results.back(), x.dims};
}

Node addBranch(Draft &draft, Node x) {
  if (draft.depth == kMaxDepth)
    return addUnary(draft, x);
  Value condition = Index(draft.b, 0) < addSmallCount(draft, x);
  int64_t otherwise = draft.choose.below(2);
  return {branch(
              draft.b, condition, x.value.getType(),
              [&] { return Values{addBody(draft, x, 1)}; },
              [&] { return Values{addBody(draft, x, otherwise)}; })[0],
          x.dims};
}

} // namespace tercet::fuzz
