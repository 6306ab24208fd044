// Pools over a sliding window or over whole feature maps, and LRN.

#include "compiler/frontend/builder/Means.h"
#include "compiler/frontend/builder/Norms.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/Window.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

FailureOr<Window> readPoolWindow(Builder &builder, const Node &node) {
  if (failed(checkRank(builder, node[0], "X", 3, kMaxRank)))
    return failure();
  auto kernel =
      getWindowInts(builder, node, "kernel_shape", node[0].getRank() - 2, 1);
  if (failed(kernel))
    return failure();
  FailureOr<Window> window =
      Window::read(builder, node, Exprs(kernel->begin(), kernel->end()));
  if (failed(window))
    return failure();
  for (auto [i, taps] : llvm::enumerate(*kernel)) {
    Expr span = Expr(taps - 1) * window->dilations[i] + 1;
    Expr widest = max(window->padBefore[i], window->padAfter[i]);
    if (failed(builder.sizes.require(
            less(widest, span),
            "a pad of {} leaves a window of {} with no element of X",
            {widest, span})) ||
        failed(builder.sizes.require(
            either(less(0, node[0].shape[2 + i]), equal(window->output[i], 0)),
            "X has no pixels to pool")))
      return failure();
  }
  return window;
}

/// The loops of a pool are the output's dimensions, then the kernel's.
Exprs getExtents(const Tensor &input, const Window &window) {
  Exprs extents{input.shape[0], input.shape[1]};
  llvm::append_range(extents, window.output);
  llvm::append_range(extents, window.kernel);
  return extents;
}

Access accessWindows(Builder &builder, const Tensor &input,
                     const Window &window, const Scalar &padding) {
  Access windows = access(window.padInput(builder, input, padding), {0, 1});
  window.appendIndices(windows, 2, input.getRank());
  return windows;
}

/// The first input of `formula` is the window's element, followed by those of
/// `others`.
Tensor pool(Builder &builder, const Tensor &input, const Window &window,
            const Scalar &padding, Combiner combiner, Type type,
            Formula formula, ArrayRef<Access> others = {}) {
  SmallVector<Access> inputs{accessWindows(builder, input, window, padding)};
  llvm::append_range(inputs, others);
  return reduce(builder, getExtents(input, window),
                loopRange(0, input.getRank()), combiner, type, inputs, formula);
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
  bool countsPads = node.getInt("count_include_pad", 0);
  auto countTerms = [&](Body &body) {
    Scalar count = body[0].like(1);
    for (unsigned i = 0; i < window->kernel.size(); ++i) {
      Expr begin = window->padBefore[i], end = begin + x.shape[2 + i];
      count =
          count * countTaps(builder, body, *window, i, countsPads ? 0 : begin,
                            countsPads ? end + window->padAfter[i] : end)
                      .to(count.getType());
    }
    return count;
  };
  Scalar zero = Scalar::constant(builder.ir, x.type, 0);
  return node.yield(
      average(builder, getExtents(x, *window), loopRange(0, x.getRank()),
              accessWindows(builder, x, *window, zero), countTerms));
}

FailureOr<double> readPower(Builder &builder, const Node &node) {
  int64_t p = node.getInt("p", 2);
  if (p < 1)
    return builder.error() << "p is " << p << "; expected at least 1";
  return static_cast<double>(p);
}

LogicalResult lowerLpPool(Builder &builder, Node &node) {
  FailureOr<Window> window = readPoolWindow(builder, node);
  FailureOr<double> p = readPower(builder, node);
  if (failed(window) || failed(p))
    return failure();
  const Tensor &x = node[0];
  Type type = getWideType(x.type);
  Tensor norms =
      computeNorm(builder, *p, type,
                  [&](Combiner combiner, Formula term, const Tensor *units) {
                    SmallVector<Access> others;
                    if (units)
                      others.push_back(access(*units));
                    return pool(builder, x, *window,
                                Scalar::constant(builder.ir, x.type, 0),
                                combiner, type, term, others);
                  });
  return node.yield(convert(builder, norms, x.type));
}

/// `compute` gets a fold over each feature map, and gives [batch, channel].
LogicalResult poolGlobally(Builder &builder, Node &node,
                           function_ref<Tensor(Fold)> compute) {
  const Tensor &x = node[0];
  if (failed(checkRank(builder, x, "X", 2, kMaxRank)))
    return failure();
  Expr hasPixels = 1;
  for (const Expr &size : ArrayRef(x.shape).drop_front(2))
    hasPixels = both(hasPixels, less(0, size));
  if (failed(builder.sizes.require(
          either(hasPixels, either(equal(x.shape[0], 0), equal(x.shape[1], 0))),
          "X has no pixels to pool")))
    return failure();
  Tensor pooled =
      compute([&](Combiner combiner, Formula term, const Tensor *earlier) {
        SmallVector<Access> inputs = {access(x)};
        if (earlier)
          inputs.push_back(access(*earlier));
        return reduce(builder, x.shape, {0, 1}, combiner, getWideType(x.type),
                      inputs, term);
      });
  Exprs shape = pooled.shape;
  shape.resize(x.getRank(), 1);
  return node.yield(reshape(builder, convert(builder, pooled, x.type), shape));
}

LogicalResult lowerGlobalAveragePool(Builder &builder, Node &node) {
  return poolGlobally(builder, node, [&](Fold) {
    const Tensor &x = node[0];
    Expr count = symbolic::product(ArrayRef(x.shape).drop_front(2));
    return average(builder, x.shape, {0, 1}, access(x),
                   [&](Body &body) { return body.size(count); });
  });
}

LogicalResult lowerGlobalMaxPool(Builder &builder, Node &node) {
  return poolGlobally(builder, node, [](Fold fold) {
    return fold(Combiner::Max, firstInput, nullptr);
  });
}

LogicalResult lowerGlobalLpPool(Builder &builder, Node &node) {
  FailureOr<double> p = readPower(builder, node);
  if (failed(p))
    return failure();
  return poolGlobally(builder, node, [&](Fold fold) {
    return computeNorm(builder, *p, getWideType(node[0].type), fold);
  });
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

} // namespace tercet::frontend
