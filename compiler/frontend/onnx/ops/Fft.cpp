// Stockham's FFT, which needs no permutation at the end. Each pass is a matmul
// by the matrix of a short transform, and a product with twiddle factors, so
// every device runs it with the kernels that it is best at. A length with a
// large prime factor becomes a convolution, by Bluestein's method.

#include "compiler/frontend/onnx/ops/Fft.h"

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/PowerOfTwo.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

using namespace mlir;

namespace tercet::frontend {
namespace {

/// A pass's arithmetic grows with its radix, and its moving of data does not.
constexpr int64_t kUsualRadix = 16, kLargestRadix = 61;

/// The radix of the first of the passes that cost the least, or 0 if there are
/// none. `costs` holds the cost and that radix for each length so far.
int64_t chooseRadix(int64_t length,
                    std::map<int64_t, std::pair<double, int64_t>> &costs) {
  constexpr double kCostOfMoving = 32;
  if (!costs.contains(length)) {
    std::pair<double, int64_t> best = {length == 1 ? 0 : HUGE_VAL, 0};
    for (int64_t radix = kLargestRadix; radix > 1; --radix)
      if (length % radix == 0) {
        chooseRadix(length / radix, costs);
        best = std::min(best, {costs[length / radix].first + kCostOfMoving +
                                   static_cast<double>(radix),
                               radix});
      }
    costs[length] = best;
  }
  return costs[length].second;
}

/// Multiplies complex numbers, whose parts are along dimension 1. `factor`
/// reads [part, ...], and `x` may have only the real part.
Tensor multiply(Builder &builder, ArrayRef<Expr> shape, const Access &x,
                const Access &factor) {
  if (x.tensor.shape[1] == 1) {
    Access real = x;
    real.indices[1] = builder.ir.getAffineConstantExpr(0);
    return generate(builder, shape, x.tensor.type, {real, factor},
                    [](Body &in) { return in[0] * in[1]; });
  }
  Access other = x, real = factor, imaginary = factor;
  other.indices[1] = 1 - other.indices[1];
  real.indices[0] = builder.ir.getAffineConstantExpr(0);
  imaginary.indices[0] = builder.ir.getAffineConstantExpr(1);
  return generate(builder, shape, x.tensor.type, {x, other, real, imaginary},
                  [](Body &in) {
                    return in[0] * in[2] +
                           in[1] * in.index(1).equals(0).select(-in[3], in[3]);
                  });
}

/// Each row of `x` holds `done` transforms that are still to be made, each of
/// `radix * rest` samples, interleaved. Gives `radix` times as many, of `rest`.
Tensor runPass(Builder &builder, const Tensor &x, const Expr &done,
               const Expr &radix, const Expr &rest, bool isInverse) {
  Expr rows = x.shape[0], parts = x.shape[1];
  Tensor matrix =
      generate(builder, {2, radix, parts, radix}, x.type, {}, [&](Body &in) {
        return getRootEntry(in.index(1) * in.index(3) % in.size(radix),
                            in.size(radix), in.index(2), in.index(0), isInverse,
                            x.type);
      });
  Expr columns = rest * done;
  Tensor sums = reduce(
      builder, {rows, radix * 2, columns, radix * parts}, {0, 1, 2},
      Combiner::Sum, x.type,
      {access(reshape(builder, matrix, {radix * 2, radix * parts}), {1, 3}),
       access(reshape(builder, x, {rows, radix * parts, columns}), {0, 3, 2})},
      [](Body &in) { return in[0] * in[1]; });
  if (rest != 1) {
    Tensor twiddles =
        generate(builder, {2, radix, rest}, x.type, {}, [&](Body &in) {
          return getRootEntry(in.index(1) * in.index(2), in.size(radix * rest),
                              in.size(0), in.index(0), isInverse, x.type);
        });
    sums = multiply(builder, {rows, 2, rest, radix, done},
                    access(reshape(builder, sums, {rows, 2, radix, rest, done}),
                           {0, 1, 3, 2, 4}),
                    access(twiddles, {1, 3, 2}));
  }
  return reshape(builder, sums, {rows, 2, x.shape[2]});
}

Tensor makeComplex(Builder &builder, const Tensor &x) {
  return pad(builder, x, {0, 0, 0}, {0, 2 - x.shape[1], 0},
             Scalar::constant(builder.ir, x.type, 0));
}

/// For a length that is known and smooth, or else a power of two.
Tensor runPasses(Builder &builder, Tensor x, bool isInverse) {
  if (std::optional<int64_t> length = x.shape[2].getInt64()) {
    std::map<int64_t, std::pair<double, int64_t>> costs;
    for (int64_t done = 1; done < *length;) {
      int64_t radix = chooseRadix(*length / done, costs);
      x = runPass(builder, x, done, radix, *length / done / radix, isInverse);
      done *= radix;
    }
    return x;
  }
  ImplicitLocOpBuilder &ir = builder.ir;
  Sizes &sizes = builder.sizes;
  x = makeComplex(builder, x);
  Value length = sizes.materialize(x.shape[2]);
  SmallVector<Value> start = {sizes.materialize(1), builder.materialize(x)};
  auto buildCondition = [&](OpBuilder &, Location, ValueRange state) {
    ir.create<scf::ConditionOp>(
        ir.create<arith::CmpIOp>(arith::CmpIPredicate::ult, state[0], length),
        state);
  };
  auto buildStep = [&](OpBuilder &, Location, ValueRange state) {
    Sizes::Scope scope(sizes, 1);
    Expr done = sizes.define(
        state[0], {symbolic::Integer(1), symbolic::Integer(INT64_MAX)});
    Expr left = floorDiv(x.shape[2], done);
    Expr radix = sizes.makeOpaque(max(min(left, kUsualRadix), 1));
    Tensor next = runPass(
        builder, {.type = x.type, .shape = x.shape, .value = state[1]}, done,
        radix, sizes.makeOpaque(floorDiv(left, radix)), isInverse);
    ir.create<scf::YieldOp>(ValueRange{
        sizes.materialize(done * radix),
        builder.castTo(builder.materialize(next), state[1].getType())});
  };
  Value result = ir.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                         buildCondition, buildStep)
                     .getResult(1);
  return {.type = x.type, .shape = x.shape, .value = result};
}

/// Since `2jk = j^2 + k^2 - (k - j)^2`, a transform is a product with a chirp,
/// a convolution with that chirp's conjugate, and the same product again. The
/// convolution may be padded to any length.
Tensor convolveWithChirp(Builder &builder, Tensor x, bool isInverse) {
  Expr rows = x.shape[0], length = x.shape[2];
  Expr padded = roundUpToPowerOfTwo(builder, length * 2 - 1);
  auto getChirp = [&](Body &in, const Scalar &sample, const Scalar &part,
                      bool turnsBack) {
    Scalar turn = in.size(length * 2);
    return getRootEntry(sample * sample % turn, turn, in.size(0), part,
                        turnsBack, x.type);
  };
  Tensor chirp = generate(builder, {2, length}, x.type, {}, [&](Body &in) {
    return getChirp(in, in.index(1), in.index(0), isInverse);
  });
  Tensor filter = generate(builder, {1, 2, padded}, x.type, {}, [&](Body &in) {
    Scalar distance = in.index(2).min(in.size(padded) - in.index(2));
    Scalar tap =
        getChirp(in, distance.min(in.size(length)), in.index(1), !isInverse);
    return (distance < in.size(length))
        .select(tap / in.size(padded).to(x.type), 0);
  });
  filter = reshape(builder, runPasses(builder, filter, false), {2, padded});

  Loops alongRow = {1, 2};
  if (x.shape[1] != 1)
    x = makeComplex(builder, x);
  x = multiply(builder, {rows, 2, length}, access(x), access(chirp, alongRow));
  x = pad(builder, x, {0, 0, 0}, {0, 0, padded - length},
          Scalar::constant(builder.ir, x.type, 0));
  x = runPasses(builder, x, false);
  x = runPasses(builder,
                multiply(builder, x.shape, access(x), access(filter, alongRow)),
                true);
  Slice kept(x);
  kept.sizes[2] = length;
  return multiply(builder, kept.sizes, access(extractSlice(builder, x, kept)),
                  access(chirp, alongRow));
}

} // namespace

Scalar getRootEntry(const Scalar &steps, const Scalar &length,
                    const Scalar &from, const Scalar &to, bool isInverse,
                    Type type) {
  // The cosine of an angle of which `4 * length` make a turn. Multiplying by i
  // is a quarter turn.
  Scalar angle =
      (steps * 4 + (isInverse ? from - to : to - from) * length).abs();
  angle = (angle < length * 4).select(angle, angle - length * 4);
  Scalar fromZero = (angle - length * 2).abs() - length;
  return (fromZero.to(type) / length.to(type) * (std::numbers::pi / 2))
      .apply<math::SinOp>();
}

bool isSmooth(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor)
    while (length > 1 && length % factor == 0)
      length /= factor;
  return length == 1;
}

Tensor computeFft(Builder &builder, const Tensor &x, bool isInverse) {
  Tensor signal = x;
  signal.shape = builder.sizes.simplify(x.shape);
  Expr length = signal.shape[2];
  if (builder.isEmpty(signal.shape))
    return builder.createEmpty({x.shape[0], 2, length}, x.type);
  std::optional<int64_t> known = length.getInt64();
  Tensor y = chooseIf(
      builder,
      known ? isSmooth(*known)
            : equal(roundUpToPowerOfTwo(builder, length), length),
      [&] { return runPasses(builder, signal, isInverse); },
      [&] { return convolveWithChirp(builder, signal, isInverse); });
  y.shape = {x.shape[0], 2, length};
  return y;
}

} // namespace tercet::frontend
