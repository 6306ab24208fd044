// Pools over a sliding window or over whole feature maps, and LRN.

#include "compiler/import/onnx/emit/Views.h"
#include "compiler/import/onnx/ops/Lowerings.h"
#include "compiler/import/onnx/ops/Window.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::onnx_import {
namespace {

FailureOr<Window> readPoolWindow(Builder &builder, const Node &node) {
  if (failed(checkRank(builder, node[0], "X", 3, kMaxRank)))
    return failure();
  auto kernel =
      getWindowInts(builder, node, "kernel_shape", node[0].getRank() - 2, 1);
  if (failed(kernel))
    return failure();
  return Window::read(builder, node, Exprs(kernel->begin(), kernel->end()));
}

/// The loops are the output's dimensions, then the kernel's. The first input
/// of `formula` is the window's element, followed by those of `others`.
Tensor pool(Builder &builder, const Tensor &input, const Window &window,
            const Scalar &padding, Combiner combiner, Type type,
            Formula formula, ArrayRef<Access> others = {}) {
  Exprs extents{input.shape[0], input.shape[1]};
  llvm::append_range(extents, window.output);
  llvm::append_range(extents, window.kernel);
  SmallVector<Access> inputs{
      access(window.padInput(builder, input, padding), {0, 1})};
  window.appendIndices(inputs.front(), 2, input.getRank());
  llvm::append_range(inputs, others);
  return reduce(builder, extents, loopRange(0, input.getRank()), combiner, type,
                inputs, formula);
}

/// The position of each maximum in the flattened input: the least of those
/// that hold it.
Tensor locateMaxima(Builder &builder, const Node &node, const Window &window,
                    const Tensor &maxima) {
  const Tensor &x = node[0];
  unsigned rank = x.getRank();
  Loops order = loopRange(0, rank - 2);
  if (node.getInt("storage_order", 0))
    std::ranges::reverse(order);
  auto locate = [&](Body &body) {
    Scalar position = body.index(0) * body.size(x.shape[1]) + body.index(1);
    Scalar matches = body[0].equals(body[1]) | body[0].isNaN();
    for (unsigned i : order) {
      Scalar size = body.size(x.shape[2 + i]);
      Scalar index = body.index(2 + i) * body.size(window.strides[i]) +
                     body.index(rank + i) * body.size(window.dilations[i]) -
                     body.size(window.padBefore[i]);
      matches = matches & (index >= 0) & (index < size);
      position = position * size + index;
    }
    return matches.select(position, body.size(INT64_MAX));
  };
  return pool(builder, x, window, getIdentity(builder, Combiner::Max, x.type),
              Combiner::Min, builder.ir.getI64Type(), locate, access(maxima));
}

LogicalResult lowerMaxPool(Builder &builder, Node &node) {
  FailureOr<Window> window = readPoolWindow(builder, node);
  if (failed(window))
    return failure();
  const Tensor &x = node[0];
  Tensor maxima =
      pool(builder, x, *window, getIdentity(builder, Combiner::Max, x.type),
           Combiner::Max, x.type, firstInput);
  node.outputs.push_back(maxima);
  if (node.wantsOutput(1))
    node.outputs.push_back(locateMaxima(builder, node, *window, maxima));
  return success();
}

/// How many taps of the window along spatial dimension `i` are in [begin, end)
/// of the padded input.
Scalar countTaps(Builder &builder, Body &body, const Window &window, unsigned i,
                 const Expr &begin, const Expr &end) {
  Expr last = (window.output[i] - 1) * window.strides[i] +
              (window.kernel[i] - 1) * window.dilations[i];
  Scalar kernel = body.size(window.kernel[i]);
  if (builder.sizes.proves(both(equal(begin, 0), less(last, end))))
    return kernel;
  Scalar start = body.index(2 + i) * body.size(window.strides[i]);
  Scalar dilation = body.size(window.dilations[i]);
  auto countBefore = [&](const Expr &bound) {
    return (((body.size(bound) - start).max(0) + dilation - 1) / dilation)
        .min(kernel);
  };
  return countBefore(end) - countBefore(begin);
}

LogicalResult lowerAveragePool(Builder &builder, Node &node) {
  FailureOr<Window> window = readPoolWindow(builder, node);
  if (failed(window))
    return failure();
  const Tensor &x = node[0];
  Tensor sums =
      pool(builder, x, *window, Scalar::constant(builder.ir, x.type, 0),
           Combiner::Sum, getWideType(x.type), firstInput);
  bool countsPads = node.getInt("count_include_pad", 0);
  return node.yield(
      generate(builder, sums.shape, x.type, access(sums), [&](Body &body) {
        Scalar count = body[0].like(1);
        for (unsigned i = 0; i < window->kernel.size(); ++i) {
          Expr begin = window->padBefore[i], end = begin + x.shape[2 + i];
          count = count *
                  countTaps(builder, body, *window, i, countsPads ? 0 : begin,
                            countsPads ? end + window->padAfter[i] : end)
                      .to(sums.type);
        }
        return body[0] / count;
      }));
}

Scalar raise(const Scalar &base, double exponent) {
  if (exponent == 1)
    return base;
  if (exponent == 2)
    return base * base;
  return exponent == 0.5 ? base.apply<math::SqrtOp>()
                         : base.apply<math::PowFOp>(base.like(exponent));
}

LogicalResult lowerLpPool(Builder &builder, Node &node) {
  FailureOr<Window> window = readPoolWindow(builder, node);
  if (failed(window))
    return failure();
  const Tensor &x = node[0];
  auto p = static_cast<double>(node.getInt("p", 2));
  Tensor sums =
      pool(builder, x, *window, Scalar::constant(builder.ir, x.type, 0),
           Combiner::Sum, getWideType(x.type),
           [&](Body &body) { return raise(body[0].widen().abs(), p); });
  return node.yield(
      generate(builder, sums.shape, x.type, access(sums),
               [&](Body &body) { return raise(body[0], 1 / p); }));
}

LogicalResult poolGlobally(Builder &builder, Node &node, Combiner combiner,
                           Formula term, Formula finish) {
  const Tensor &x = node[0];
  if (failed(checkRank(builder, x, "X", 2, kMaxRank)))
    return failure();
  Tensor totals = reduce(builder, x.shape, {0, 1}, combiner,
                         getWideType(x.type), access(x), term);
  Exprs shape = totals.shape;
  shape.resize(x.getRank(), 1);
  return node.yield(reshape(
      builder, generate(builder, totals.shape, x.type, access(totals), finish),
      shape));
}

LogicalResult lowerGlobalAveragePool(Builder &builder, Node &node) {
  return poolGlobally(builder, node, Combiner::Sum, firstInput, [&](Body &x) {
    Expr count = symbolic::product(ArrayRef(node[0].shape).drop_front(2));
    return x[0] / x.size(count).to(x[0].getType());
  });
}

LogicalResult lowerGlobalMaxPool(Builder &builder, Node &node) {
  return poolGlobally(builder, node, Combiner::Max, firstInput, firstInput);
}

LogicalResult lowerGlobalLpPool(Builder &builder, Node &node) {
  auto p = static_cast<double>(node.getInt("p", 2));
  return poolGlobally(
      builder, node, Combiner::Sum,
      [&](Body &x) { return raise(x[0].widen().abs(), p); },
      [&](Body &x) { return raise(x[0], 1 / p); });
}

LogicalResult lowerLRN(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  if (failed(checkRank(builder, x, "X", 2, kMaxRank)))
    return failure();
  int64_t size = node.getInt("size", 0);
  if (size < 1)
    return builder.error() << "size is " << size << "; expected at least 1";
  unsigned rank = x.getRank();
  Exprs before(rank), after(rank), extents = x.shape;
  before[1] = (size - 1) / 2;
  after[1] = size / 2;
  extents.push_back(size);
  Access neighbours = access(
      pad(builder, x, before, after, Scalar::constant(builder.ir, x.type, 0)));
  neighbours.indices[1] =
      neighbours.indices[1] + builder.ir.getAffineDimExpr(rank);
  Tensor squares = reduce(builder, extents, loopRange(0, rank), Combiner::Sum,
                          getWideType(x.type), neighbours,
                          [](Body &body) { return raise(body[0].widen(), 2); });
  double scale = node.getFloat("alpha", 1e-4F) / static_cast<double>(size);
  return node.yield(generate(
      builder, x.shape, x.type, {access(x), access(squares)}, [&](Body &body) {
        return body[0].widen() /
               raise(body[1] * scale + node.getFloat("bias", 1),
                     node.getFloat("beta", 0.75F));
      }));
}

} // namespace

void addPools(LoweringTable &table) {
  table["AveragePool"] = lowerAveragePool;
  table["GlobalAveragePool"] = lowerGlobalAveragePool;
  table["GlobalLpPool"] = lowerGlobalLpPool;
  table["GlobalMaxPool"] = lowerGlobalMaxPool;
  table["LRN"] = lowerLRN;
  table["LpPool"] = lowerLpPool;
  table["MaxPool"] = lowerMaxPool;
}

} // namespace tercet::onnx_import
