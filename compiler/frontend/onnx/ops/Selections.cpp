// Operators that choose elements by their values, and so may have sizes that
// depend on them.

#include "compiler/frontend/builder/Sort.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

Tensor flatten(Builder &builder, const Tensor &x) {
  return reshape(builder, x, symbolic::product(x.shape));
}

Tensor moveAxis(Builder &builder, const Tensor &x, unsigned from, unsigned to) {
  Loops order = loopRange(0, x.getRank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(builder, x, order);
}

Scalar readAt(Body &body, const Tensor &x, Scalars position,
              const Scalar &last) {
  position.push_back(last.to(body.ir.getIndexType()));
  return body.read(x, position);
}

/// Gathers along the last dimension, by indices that are in range.
Tensor take(Builder &builder, const Tensor &x, const Tensor &indices) {
  return generate(
      builder, indices.shape, x.type, access(indices), [&](Body &in) {
        return readAt(in, x, in.indices(loopRange(0, x.getRank() - 1)), in[0]);
      });
}

/// For each place below `count`, the one index at which `places` has it.
Tensor invert(Builder &builder, const Tensor &places, const Expr &count) {
  Tensor own = generate(builder, places.shape, places.type, {},
                        [](Body &body) { return body.index(0); });
  Tensor result =
      builder.createFilled(count, Scalar::constant(builder.ir, places.type, 0));
  Value indices =
      builder.materialize(reshape(builder, places, {places.shape[0], 1}));
  result.value = builder.ir.create<ScatterOp>(
      result.value.getType(), own.value, result.value, indices,
      ArrayRef<int64_t>{0}, ArrayRef<int64_t>{0}, ArrayRef<int64_t>{-1},
      /*unique_indices=*/true, /*drop_out_of_range=*/true);
  return result;
}

struct Selection {
  /// How many are chosen up to and with each element.
  Tensor totals;
  Tensor indices;
};

/// Chooses the elements of a vector that are not zero.
FailureOr<Selection> select(Builder &builder, const Tensor &x) {
  Type i64 = builder.ir.getI64Type();
  Tensor flags = generate(builder, x.shape, i64, access(x),
                          [](Body &in) { return ~in[0].widen().equals(0); });
  Tensor totals = lowerUnchecked(builder, "CumSum",
                                 {flags, Tensor::ofElements(i64, {}, {0})});
  FailureOr<Scalar> total =
      builder.readScalar(reduce(builder, x.shape, {}, Combiner::Sum, i64,
                                access(flags), firstInput),
                         "the count");
  if (failed(total))
    return failure();
  Expr count =
      builder.sizes.define(total->to(builder.ir.getIndexType()).getValue());
  Tensor places = generate(
      builder, x.shape, i64, {access(flags), access(totals)}, [&](Body &in) {
        return in[0].equals(0).select(in.size(count).to(i64), in[1] - 1);
      });
  return Selection{totals, invert(builder, places, count)};
}

LogicalResult lowerNonZero(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Selection> chosen = select(builder, flatten(builder, x));
  if (failed(chosen))
    return failure();
  const Tensor &flat = chosen->indices;
  return node.yield(generate(
      builder, {x.getRank(), flat.shape[0]}, flat.type, access(flat, 1U),
      [&](Body &in) {
        Scalar rest = in[0], result = rest;
        for (unsigned axis = x.getRank(); axis-- > 0;) {
          Scalar size = in.size(x.shape[axis]).to(flat.type);
          result = in.index(0).equals(axis).select(rest % size, result);
          rest = rest / size;
        }
        return result;
      }));
}

/// Without the attribute, the input is flattened.
FailureOr<std::pair<Tensor, unsigned>> readOptionalAxis(Builder &builder,
                                                        const Node &node) {
  const auto *given = node.findAttribute<int64_t>("axis");
  if (!given)
    return std::pair(flatten(builder, node[0]), 0U);
  FailureOr<unsigned> axis = resolveAxis(builder, *given, node[0].getRank());
  if (failed(axis))
    return failure();
  return std::pair(node[0], *axis);
}

LogicalResult gather(Builder &builder, Node &node, const Tensor &x,
                     unsigned axis, const Tensor &indices) {
  return node.yield(
      lowerAs(builder, "Gather", {x, indices}, {{"axis", int64_t{axis}}}));
}

LogicalResult lowerCompress(Builder &builder, Node &node) {
  auto input = readOptionalAxis(builder, node);
  if (failed(input) || failed(checkRank(builder, node[1], "condition", 1, 1)))
    return failure();
  FailureOr<Selection> chosen = select(builder, node[1]);
  if (failed(chosen))
    return failure();
  return gather(builder, node, input->first, input->second, chosen->indices);
}

/// Sorts along the last dimension.
Tensor sortValues(Builder &builder, const Tensor &x, bool descends) {
  return sortIndices(builder, x.shape, [&](const Tensor &i, const Tensor &j) {
    return generate(
        builder, x.shape, builder.ir.getI32Type(),
        {access(take(builder, x, i)), access(take(builder, x, j))},
        [&](Body &in) { return compare(in[descends], in[!descends]); });
  });
}

LogicalResult lowerTopK(Builder &builder, Node &node) {
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), node[0].getRank());
  FailureOr<Expr> k = builder.readInteger(node[1], "K");
  if (failed(axis) || failed(k) ||
      failed(builder.sizes.require(between(0, *k, node[0].shape[*axis]),
                                   "K is {}, but the axis has {} elements",
                                   {*k, node[0].shape[*axis]})))
    return failure();
  unsigned last = node[0].getRank() - 1;
  Tensor x = moveAxis(builder, node[0], *axis, last);
  Slice first(x);
  first.sizes[last] = *k;
  Tensor indices = extractSlice(
      builder, sortValues(builder, x, node.getInt("largest", 1)), first);
  for (const Tensor &output : {take(builder, x, indices), indices})
    node.outputs.push_back(moveAxis(builder, output, last, *axis));
  return success();
}

/// Compares rows of a matrix by the first column in which they differ.
Tensor compareRows(Builder &builder, const Tensor &x, const Tensor &i,
                   const Tensor &j) {
  Type index = builder.ir.getIndexType();
  // Twice the column, plus 1 if the first row is the greater there.
  Tensor first = reduce(
      builder, {i.shape[0], x.shape[1]}, 0U, Combiner::Min, i.type,
      {access(i), access(j)}, [&](Body &in) {
        Scalar sign = compare(in.read(x, {in[0].to(index), in.index(1)}),
                              in.read(x, {in[1].to(index), in.index(1)}));
        Scalar code = in.index(1).to(i.type) * 2 + (sign > 0).to(i.type);
        return sign.equals(0).select(Scalar::extreme(in.ir, i.type, true),
                                     code);
      });
  return generate(builder, i.shape, builder.ir.getI32Type(), access(first),
                  [&](Body &in) {
                    return in[0]
                        .equals(Scalar::extreme(in.ir, i.type, true))
                        .select(in[0].like(0), (in[0] & 1) * 2 - 1);
                  });
}

LogicalResult lowerUnique(Builder &builder, Node &node) {
  auto input = readOptionalAxis(builder, node);
  if (failed(input))
    return failure();
  auto [x, axis] = *input;
  Tensor rows = moveAxis(builder, x, axis, 0);
  Expr length = rows.shape[0];
  rows =
      reshape(builder, rows,
              {length, symbolic::product(ArrayRef(rows.shape).drop_front())});
  auto comparison = std::bind_front(compareRows, std::ref(builder), rows);
  Tensor order = sortIndices(builder, length, comparison);
  Type i64 = order.type;
  Tensor before = generate(builder, length, i64, {}, [&](Body &body) {
    return body.read(order, body.index(0).max(1) - 1);
  });
  FailureOr<Selection> groups = select(
      builder, generate(builder, length, builder.ir.getI1Type(),
                        access(comparison(order, before)), [](Body &in) {
                          return in.index(0).equals(0) | ~in[0].equals(0);
                        }));
  if (failed(groups))
    return failure();

  const Tensor &starts = groups->indices;
  Expr count = starts.shape[0];
  Tensor firsts = take(builder, order, starts);
  Tensor counts = generate(builder, count, i64, access(starts), [&](Body &in) {
    Scalar next = in.index(0) + 1, last = in.size(count) - 1;
    return (next <= last)
               .select(in.read(starts, next.min(last)),
                       in.size(length).to(i64)) -
           in[0];
  });
  Tensor inverse = generate(
      builder, length, i64,
      access(take(builder, groups->totals, invert(builder, order, length))),
      [](Body &in) { return in[0] - 1; });
  if (!node.getInt("sorted", 1)) {
    Tensor asMet = sortValues(builder, firsts, /*descends=*/false);
    firsts = take(builder, firsts, asMet);
    counts = take(builder, counts, asMet);
    inverse = take(builder, invert(builder, asMet, count), inverse);
  }
  if (failed(gather(builder, node, x, axis, firsts)))
    return failure();
  node.outputs.append({firsts, inverse, counts});
  return success();
}

} // namespace

void addSelections(LoweringTable &table) {
  table["Compress"] = lowerCompress;
  table["NonZero"] = lowerNonZero;
  table["TopK"] = lowerTopK;
  table["Unique"] = lowerUnique;
}

} // namespace tercet::frontend
