// Steps that pass single elements between tensors and the host, or make a
// tensor from its indices.

#include "compiler/ir/Ops.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

/// Of an element of `x`, which has one in every call.
Values choosePosition(Draft &draft, const Node &x) {
  Values position;
  for (int64_t i = 0; i < x.getRank(); ++i)
    position.push_back(
        (draft.getSize(x, i) - 1).min(draft.choose.among({0, 1, 5, 1000})));
  return position;
}

/// Combines each element with one scalar.
Node combineAll(Draft &draft, const Node &x, Value scalar) {
  Builder &b = draft.b;
  Type element = x.getElement();
  if (draft.choose.oneIn(2))
    return draft.map(draft.whole(x), element, x.dims, [&](ValueRange in) {
      return combine(draft, in[0], scalar);
    });
  auto op =
      b.create<linalg::MapOp>(x.value, draft.createEmpty(element, x.dims).value,
                              [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  b.create<linalg::YieldOp>(
      combine(draft, scalar, op.getBody()->getArgument(0)));
  return {op->getResult(0), x.dims};
}

} // namespace

Node addElementUpdate(Draft &draft, Node x) {
  Builder &b = draft.b;
  if (llvm::any_of(x.dims, [](const Dim &dim) { return dim.getLeast() == 0; }))
    return addUnary(draft, x);
  Value element =
      b.create<tensor::ExtractOp>(x.value, choosePosition(draft, x));
  if (draft.choose.oneIn(2)) {
    Value other = b.create<tensor::ExtractOp>(
        draft.addLeaf(x.getElement(), {}).value, ValueRange());
    element = combine(draft, element, other);
  }
  if (draft.choose.oneIn(2))
    return combineAll(draft, x, element);
  return {
      b.create<tensor::InsertOp>(element, x.value, choosePosition(draft, x)),
      x.dims};
}

Node addShape(Draft &draft, Node x) {
  Builder &b = draft.b;
  Type word = b.getI64Type();
  Values sizes;
  for (int64_t i = 0; i < x.getRank(); ++i)
    sizes.push_back(b.create<arith::IndexCastOp>(word, draft.getSize(x, i)));
  Node shape{b.create<tensor::FromElementsOp>(sizes), {Dim::fix(x.getRank())}};
  if (draft.choose.oneIn(2))
    shape = addBinary(draft, shape);
  draft.nodes.push_back(shape);
  Value size =
      b.create<tensor::ExtractOp>(shape.value, choosePosition(draft, shape));
  return combineAll(draft, x, convert(draft, size, x.getElement()));
}

Node addGenerate(Draft &draft, Node x) {
  Builder &b = draft.b;
  Values sizes, dynamic;
  for (int64_t i = 0; i < x.getRank(); ++i) {
    sizes.push_back(draft.getSize(x, i));
    if (!x.dims[i].isStatic())
      dynamic.push_back(sizes.back());
  }
  auto op = b.create<tensor::GenerateOp>(
      x.value.getType(), dynamic, [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&op.getBody().front());
  // Each of these is within the dimension, which the compiler may prove.
  Values source;
  for (auto [argument, length] :
       llvm::zip(op.getBody().getArguments(), sizes)) {
    Index index(b, Value(argument)), size(b, length);
    int64_t kind = draft.choose.below(5);
    source.push_back(kind == 1   ? size - 1 - index
                     : kind == 2 ? index / 2
                     : kind == 3 ? (index + 3) % size.max(1)
                     : kind == 4 ? (index * 2).min(size - 1)
                                 : index);
  }
  auto read = [&](ValueRange position) {
    return Values{b.create<tensor::ExtractOp>(x.value, position)};
  };
  Value element;
  if (x.dims.empty() || !draft.choose.oneIn(3)) {
    element = read(source)[0];
  } else if (Index last(b, source.back()); draft.choose.oneIn(2)) {
    element = branch(
        b, (last % 3).equals(0), x.getElement(), [&] { return read(source); },
        [&] { return read(op.getBody().getArguments()); })[0];
  } else {
    // A scan, which takes a loop in each element.
    Index first = (last - 3).max(0);
    element = forRange(
        b, first, last, 1, read(source), [&](Index index, ValueRange before) {
          source.back() = index;
          return Values{combine(draft, before[0], read(source)[0])};
        })[0];
  }
  b.create<tensor::YieldOp>(element);
  return {op, x.dims};
}

} // namespace tercet::fuzz
