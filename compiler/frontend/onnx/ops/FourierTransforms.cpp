// Fourier transforms, as products with a matrix of roots of unity.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The matrix has the square of this many elements.
constexpr int64_t kMaxLength = 1 << 13;

struct Transform {
  Expr length;
  bool isInverse, isOneSided;
};

/// The cosine of `i` steps of which `4 * length` make a turn. Its zeros are
/// exact, and small values are as accurate as large ones.
Tensor tabulateCosines(Builder &builder, const Expr &length, Type type) {
  return generate(builder, length * 4, type, {}, [&](Body &in) {
    Scalar quarter = in.size(length);
    Scalar fromZero = (in.index(0) - quarter * 2).abs() - quarter;
    return (fromZero.to(type) / quarter.to(type) * (std::numbers::pi / 2))
        .apply<math::SinOp>();
  });
}

/// From [..., sample, part] to [..., bin, part], where the parts are the real
/// one and perhaps the imaginary one.
FailureOr<Tensor> transform(Builder &builder, const Tensor &x,
                            const Transform &how) {
  unsigned axis = x.getRank() - 2;
  const Expr &length = how.length, &parts = x.shape.back();
  bool givesReal = how.isOneSided && how.isInverse;
  if (failed(builder.sizes.require(
          between(1, length, kMaxLength),
          "the transform's length is {}; expected 1 to {}",
          {length, kMaxLength})) ||
      failed(
          how.isOneSided
              ? builder.sizes.requireEqual(parts, givesReal ? 2 : 1,
                                           "the last size of a one-sided input")
              : builder.sizes.require(
                    between(1, parts, 2),
                    "the input's last size is {}; expected 1 or 2", parts)))
    return failure();
  Expr half = floorDiv(length, 2) + 1;
  Slice used(x);
  used.sizes[axis] = min(x.shape[axis], givesReal ? half : length);
  Exprs sizes = {how.isOneSided && !givesReal ? half : length,
                 givesReal ? 1 : 2, used.sizes[axis], parts};

  Type type = getWideType(x.type);
  Tensor cosines = tabulateCosines(builder, length, type);
  Tensor matrix = generate(builder, sizes, type, {}, [&](Body &in) {
    Scalar count = in.size(length), sample = in.index(2);
    Scalar turned = in.index(0) * sample % count * (how.isInverse ? 4 : -4);
    // Multiplying by i is a quarter turn.
    Scalar angle = turned + (in.index(3) - in.index(1) + 8) * count;
    Scalar entry = in.read(cosines, angle % (count * 4));
    // A bin stands for its mirror image too, unless it is its own.
    return givesReal ? (sample * 2 % count).equals(0).select(entry, entry * 2)
                     : entry;
  });

  Exprs extents(ArrayRef(x.shape).drop_back(2));
  extents.append(sizes);
  Loops loops = loopRange(0, axis);
  loops.append({axis + 2, axis + 3});
  Tensor sums =
      reduce(builder, extents, loopRange(0, axis + 2), Combiner::Sum, type,
             {access(extractSlice(builder, x, used), loops),
              access(matrix, loopRange(axis, axis + 4))},
             [](Body &in) { return in[0].widen() * in[1]; });
  return generate(builder, sums.shape, x.type, access(sums), [&](Body &in) {
    return how.isInverse ? in[0] / in.size(length).to(type) : in[0];
  });
}

LogicalResult lowerDFT(Builder &builder, Node &node) {
  enum Input : uint8_t { kLength = 1, kAxis };
  const Tensor &x = node[0];
  FailureOr<Expr> given =
      node.find(kAxis) ? builder.readInteger(node[kAxis], "axis")
                       : Expr(node.getInt("axis", node.version < 20 ? 1 : -2));
  if (failed(checkRank(builder, x, "the input", 2, kMaxRank)) || failed(given))
    return failure();
  unsigned last = x.getRank() - 1;
  FailureOr<Axes> axis = Axes::resolve(builder, *given, x.getRank());
  if (failed(axis) || failed(builder.sizes.require(
                          negation(axis->contains(last)),
                          "the last axis is for real and imaginary parts")))
    return failure();
  Expr before = 1, samples, after = 1, isAfter;
  for (unsigned i = 0; i < last; ++i) {
    after = builder.sizes.settle(after * select(isAfter, x.shape[i], 1));
    samples = select(axis->contains(i), x.shape[i], samples);
    isAfter = either(isAfter, axis->contains(i));
    before = builder.sizes.settle(before * select(isAfter, 1, x.shape[i]));
  }
  Transform how{samples, node.getInt("inverse", 0) != 0,
                node.getInt("onesided", 0) != 0};
  FailureOr<Expr> length =
      node.find(kLength) ? builder.readInteger(node[kLength], "dft_length")
      : how.isInverse && how.isOneSided ? (samples - 1) * 2
                                        : samples;
  if (failed(length))
    return failure();
  how.length = *length;
  Loops order = {0, 2, 1, 3};
  FailureOr<Tensor> y = transform(
      builder,
      transpose(builder,
                reshape(builder, x, {before, samples, after, x.shape[last]}),
                order),
      how);
  if (failed(y))
    return failure();
  Exprs shape;
  for (unsigned i = 0; i < last; ++i)
    shape.push_back(axis->lookUp(i, y->shape[2], x.shape[i]));
  shape.push_back(y->shape.back());
  return node.yield(reshape(builder, transpose(builder, *y, order), shape));
}

LogicalResult lowerSTFT(Builder &builder, Node &node) {
  enum Input : uint8_t { kStep = 1, kWindow, kLength };
  const Tensor *window = node.find(kWindow);
  if (failed(checkRank(builder, node[0], "signal", 2, 3)) ||
      (window && failed(checkRank(builder, *window, "window", 1, 1))))
    return failure();
  // PyTorch leaves out the last dimension of a real signal.
  Exprs shape = node[0].shape;
  shape.resize(3, 1);
  Tensor signal = reshape(builder, node[0], shape);
  FailureOr<Expr> step = builder.readInteger(node[kStep], "frame_step");
  FailureOr<Expr> length =
      node.find(kLength) ? builder.readInteger(node[kLength], "frame_length")
      : window           ? window->shape[0]
                         : shape[1];
  if (failed(step) || failed(length) ||
      (window && failed(requireShape(builder, *window, *length, "window"))) ||
      failed(
          builder.sizes.require(less(0, *step), "frame_step is {}", *step)) ||
      failed(builder.sizes.require(between(1, *length, shape[1]),
                                   "a frame of {} does not fit a signal of {}",
                                   {*length, shape[1]})))
    return failure();
  Tensor frames = generate(
      builder,
      {shape[0], floorDiv(shape[1] - *length, *step) + 1, *length, shape[2]},
      getWideType(signal.type), {}, [&](Body &in) {
        Scalar sample =
            in.read(signal,
                    {in.index(0), in.index(1) * in.size(*step) + in.index(2),
                     in.index(3)})
                .widen();
        return window ? sample * in.read(*window, in.index(2)).widen() : sample;
      });
  FailureOr<Tensor> y = transform(
      builder, frames, {*length, false, node.getInt("onesided", 1) != 0});
  return failed(y) ? failure() : node.yield(convert(builder, *y, signal.type));
}

} // namespace

void addFourierTransforms(LoweringTable &table) {
  table["DFT"] = lowerDFT;
  table["STFT"] = lowerSTFT;
}

} // namespace tercet::frontend
