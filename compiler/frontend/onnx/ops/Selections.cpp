// Operators that choose elements by their values, and so may have sizes that
// depend on them.

#include "compiler/frontend/builder/Sort.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Compaction.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/Tournament.h"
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

LogicalResult lowerNonZero(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Selection> chosen = selectNonZero(builder, flatten(builder, x));
  if (failed(chosen))
    return failure();
  const Tensor &flat = chosen->indices;
  if (x.getRank() == 0)
    return node.yield(builder.createEmpty({0, flat.shape[0]}, flat.type));
  Tensors rows;
  for (unsigned axis = 0; axis < x.getRank(); ++axis)
    rows.push_back(generate(
        builder, {1, flat.shape[0]}, flat.type, access(flat, 1U),
        [&](Body &in) {
          Expr stride =
              symbolic::product(ArrayRef(x.shape).drop_front(axis + 1));
          Scalar steps = in[0] / in.size(stride).to(flat.type);
          return axis == 0 ? steps
                           : steps % in.size(x.shape[axis]).to(flat.type);
        }));
  return node.yield(lowerAs(builder, "Concat", rows, {{"axis", int64_t{0}}}));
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
  FailureOr<Selection> chosen = selectNonZero(builder, node[1]);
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
  bool descends = node.getInt("largest", 1);
  Slice first(x);
  first.sizes[last] = *k;
  Tensor indices = chooseIf(
      builder,
      both(lessEqual(*k, kMostWinners),
           lessEqual(x.shape[last], kMostEntrants)),
      [&] { return holdTournament(builder, x, *k, descends); },
      [&] {
        return extractSlice(builder, sortValues(builder, x, descends), first);
      });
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
  FailureOr<Selection> groups = selectNonZero(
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
