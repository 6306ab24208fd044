// Fourier transforms. A short one is a product with a matrix of roots of unity.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Fft.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The square of a sample's index has to fit 64 bits.
constexpr int64_t kMaxLength = int64_t{1} << 31;

struct Transform {
  bool givesReal() const { return isOneSided && isInverse; }

  Expr length;
  bool isInverse, isOneSided;
};

/// In the inverse of a one-sided transform, a bin stands for its mirror image
/// too, unless it is its own.
Scalar addMirror(const Scalar &term, const Scalar &bin, const Scalar &length) {
  return (bin.equals(0) | (bin * 2).equals(length)).select(term, term * 2);
}

/// The longest transform that is faster as one product. The matrix of a real
/// signal's is a quarter the size, and other lengths than powers of two cost an
/// FFT several times as much unless they are known and smooth.
int64_t getLongestProduct(const Transform &how) {
  std::optional<int64_t> length = how.length.getInt64();
  return how.isOneSided || (length && !isSmooth(*length)) ? 512 : 128;
}

/// These two take [row, sample, part] with no more samples than the transform
/// uses, and give `bins` of `parts`.
Tensor multiplyByRoots(Builder &builder, const Tensor &x, const Transform &how,
                       const Expr &bins, int64_t parts) {
  Exprs sizes = {bins, parts, x.shape[1], x.shape[2]};
  Type type = getWideType(x.type);
  Tensor roots = generate(builder, {how.length, 2, 2}, type, {}, [&](Body &in) {
    return getRootEntry(in.index(0), in.size(how.length), in.index(2),
                        in.index(1), how.isInverse, type);
  });
  Tensor matrix = generate(builder, sizes, type, {}, [&](Body &in) {
    Scalar count = in.size(how.length), sample = in.index(2);
    Scalar entry = in.read(
        roots, {in.index(0) * sample % count, in.index(1), in.index(3)});
    return how.givesReal() ? addMirror(entry, sample, count) : entry;
  });
  sizes.insert(sizes.begin(), x.shape[0]);
  return reduce(builder, sizes, loopRange(0, 3), Combiner::Sum, type,
                {access(x, {0, 3, 4}), access(matrix, loopRange(1, 5))},
                [](Body &in) { return in[0].widen() * in[1]; });
}

Tensor runFft(Builder &builder, Tensor x, const Transform &how,
              const Expr &bins, int64_t parts) {
  x = generate(builder, x.shape, getWideType(x.type), access(x), [&](Body &in) {
    return how.givesReal()
               ? addMirror(in[0].widen(), in.index(1), in.size(how.length))
               : in[0];
  });
  Tensor y = computeFft(builder,
                        pad(builder, transpose(builder, x, {0, 2, 1}),
                            {0, 0, 0}, {0, 0, how.length - x.shape[1]},
                            Scalar::constant(builder.ir, x.type, 0)),
                        how.isInverse);
  Slice kept(y);
  kept.sizes = {y.shape[0], parts, bins};
  return transpose(builder, extractSlice(builder, y, kept), {0, 2, 1});
}

/// From [..., sample, part] to [..., bin, part], where the parts are the real
/// one and perhaps the imaginary one.
FailureOr<Tensor> transform(Builder &builder, const Tensor &x,
                            const Transform &how) {
  const Expr &length = how.length, &parts = x.shape.back();
  if (failed(builder.sizes.require(
          between(1, length, kMaxLength),
          "the transform's length is {}; expected 1 to {}",
          {length, kMaxLength})) ||
      failed(
          how.isOneSided
              ? builder.sizes.requireEqual(parts, how.givesReal() ? 2 : 1,
                                           "the last size of a one-sided input")
              : builder.sizes.require(
                    between(1, parts, 2),
                    "the input's last size is {}; expected 1 or 2", parts)))
    return failure();
  Exprs shape(ArrayRef(x.shape).drop_back(2));
  Tensor rows = reshape(
      builder, x, {symbolic::product(shape), x.shape[shape.size()], parts});
  Expr half = floorDiv(length, 2) + 1;
  Slice used(rows);
  used.sizes[1] = min(rows.shape[1], how.givesReal() ? half : length);
  rows = extractSlice(builder, rows, used);

  Expr bins = how.isOneSided && !how.isInverse ? half : length;
  int64_t givenParts = how.givesReal() ? 1 : 2;
  Tensor sums = chooseIf(
      builder, lessEqual(length, getLongestProduct(how)),
      [&] { return multiplyByRoots(builder, rows, how, bins, givenParts); },
      [&] { return runFft(builder, rows, how, bins, givenParts); });
  Tensor y = generate(builder, sums.shape, x.type, access(sums), [&](Body &in) {
    return how.isInverse ? in[0] / in.size(length).to(sums.type) : in[0];
  });
  shape.append({bins, givenParts});
  return reshape(builder, y, shape);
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
