#include "compiler/frontend/builder/Random.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tercet::frontend {
namespace {

Type getUnsigned(const Scalar &any, unsigned width) {
  return IntegerType::get(any.getType().getContext(), width,
                          IntegerType::Unsigned);
}

Scalar shiftRight(const Scalar &x, int64_t bits) {
  return x.apply<arith::ShRUIOp>(x.like(static_cast<double>(bits)));
}

/// A tail's probability is an odd multiple of 2^-25. The table has an entry for
/// each f32 whose fraction ends after `kSteps` bits, in units of 2^-20.
constexpr int kOctaves = 24, kSteps = 6, kDropped = 23 - kSteps, kScale = 20;

} // namespace

Scalar drawBits(const Scalar &key, const Scalar &low, const Scalar &high) {
  Type word = getUnsigned(key, 32), pair = key.getType();
  auto split = [&](const Scalar &x) {
    return std::array{x.to(word), shiftRight(x, 32).to(word)};
  };
  std::array keys = split(key), front = split(low), back = split(high);
  for (int round = 0; round < 10; ++round) {
    std::array first = split(front[0].to(pair) * 0xD2511F53),
               second = split(back[0].to(pair) * 0xCD9E8D57);
    front = {second[1] ^ front[1] ^ keys[0], second[0]};
    back = {first[1] ^ back[1] ^ keys[1], first[0]};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return front[1].to(pair) * 0x1p32 + front[0].to(pair);
}

Scalar getPosition(Body &body, ArrayRef<Expr> shape) {
  Scalar position = body.size(0);
  for (auto [loop, size] : llvm::enumerate(shape))
    position = position * body.size(size) + body.index(loop);
  return position.to(getUnsigned(position, 64));
}

Tensor drawForEach(Builder &builder, ArrayRef<Expr> shape,
                   std::optional<uint32_t> seed) {
  double key =
      seed ? *seed : 0x1p32 + static_cast<double>(builder.unseededDraws++);
  Type type = builder.ir.getIntegerType(64, /*isSigned=*/false);
  return generate(builder, shape, type, {}, [&](Body &in) {
    Scalar stream = Scalar::constant(in.ir, type, 0);
    // An odd factor with no pattern keeps the iterations of nested loops apart.
    for (const Expr &iteration : builder.iterations)
      stream = stream * 0x13C6EF372FE94F + in.size(iteration + 1).to(type);
    return drawBits(stream.like(key), getPosition(in, shape), stream);
  });
}

Scalar toUniform(const Scalar &bits, FloatType type) {
  int precision = static_cast<int>(type.getFPMantissaWidth());
  Scalar whole = shiftRight(bits, 64 - precision)
                     .to(getUnsigned(bits, type.isF64() ? 64 : 32));
  return (whole.to(getWideType(type)) * std::ldexp(1, -precision)).to(type);
}

NormalQuantiles::NormalQuantiles(Builder &builder) {
  SmallVector<int32_t> entries;
  for (int i = 0; i <= kOctaves << kSteps; ++i) {
    double tail = std::ldexp((1 << kSteps) + i % (1 << kSteps),
                             (i >> kSteps) - kSteps - kOctaves - 1);
    double low = 0, high = 8;
    while (high - low > 0x1p-40) {
      double middle = (low + high) / 2;
      (std::erfc(middle / std::numbers::sqrt2) / 2 > tail ? low : high) =
          middle;
    }
    entries.push_back(
        static_cast<int32_t>(std::lround(std::ldexp(low, kScale))));
  }
  table = Tensor::ofConstant(builder.ir.getI32TensorAttr(entries),
                             builder.ir.getI32Type());
}

Scalar NormalQuantiles::lookUp(Body &body, const Scalar &bits) const {
  Type i32 = body.ir.getI32Type(), f32 = body.ir.getF32Type();
  Scalar tail = shiftRight(bits, 64 - kOctaves).to(i32) | 1;
  Scalar code = tail.to(f32).bitcast(i32) - (127 << 23);
  Scalar entry = shiftRight(code, kDropped).to(body.ir.getIndexType());
  Scalar first = body.read(table, entry), next = body.read(table, entry + 1);
  Scalar size =
      first -
      shiftRight((first - next) * (code & ((1 << kDropped) - 1)), kDropped);
  return (bits & 1).equals(0).select(size, -size).to(f32) *
         std::ldexp(1, -kScale);
}

} // namespace tercet::frontend
