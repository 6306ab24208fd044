#include "compiler/codegen/Bits.h"
#include "compiler/codegen/PlainArithmetic.h"
#include "compiler/codegen/native/Elementary.h"
#include "compiler/codegen/native/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_EXPANDMATH
#include "compiler/codegen/native/Passes.h.inc"

namespace {

/// Builds f32 arithmetic on values of one shape.
struct Floats {
  Value constant(float value) {
    return createScalarOrSplatConstant(b, b.getLoc(), type, APFloat(value));
  }
  Value multiply(Value x, Value y) { return b.create<arith::MulFOp>(x, y); }
  /// Fused where the target can, and never a library call where it cannot.
  Value multiplyAdd(Value x, Value y, Value z) {
    return b.create<arith::AddFOp>(multiply(x, y), z);
  }
  /// Coefficients come highest first.
  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = constant(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = multiplyAdd(sum, x, constant(coefficient));
    return sum;
  }
  /// False for NaN.
  Value less(Value x, Value y) {
    return b.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, x, y);
  }
  Value select(Value condition, Value x, Value y) {
    return b.create<arith::SelectOp>(condition, x, y);
  }
  /// Keeps a NaN in `x`.
  Value atMost(Value x, float limit) {
    return select(less(constant(limit), x), constant(limit), x);
  }

  Builder &b;
  Type type;
  bool hasAvx512;
};

constexpr int64_t kAvx512Lanes = 16;

/// `x * 2^n`, rounded once, for whole AVX-512 vectors.
Value scaleByInstruction(Builder &b, Value x, Value n) {
  constexpr int64_t kCurrentRounding = 4;
  Value all = b.create<arith::ConstantOp>(b.getI16IntegerAttr(-1));
  Value rounding =
      b.create<arith::ConstantOp>(b.getI32IntegerAttr(kCurrentRounding));
  Value result = x;
  for (int64_t lane = 0; lane < cast<VectorType>(x.getType()).getNumElements();
       lane += kAvx512Lanes) {
    auto cut = [&](Value whole) -> Value {
      return b.create<vector::ExtractStridedSliceOp>(whole, lane, kAvx512Lanes,
                                                     1);
    };
    Value part = cut(x);
    auto scaled = b.create<LLVM::CallIntrinsicOp>(
        part.getType(), b.getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"),
        ValueRange{part, cut(n), part, all, rounding});
    result = b.create<vector::InsertStridedSliceOp>(scaled.getResult(0), result,
                                                    lane, 1);
  }
  return result;
}

/// A product that ends a function would not overflow if it were fused with an
/// addition after it.
Value keepRounded(Builder &b, Value result) {
  return b
      .create<LLVM::CallIntrinsicOp>(
          result.getType(), b.getStringAttr("llvm.arithmetic.fence"), result)
      .getResult(0);
}

/// e^x = 2^n * e^r with |r| <= ln(2) / 2.
Value expandExp(Floats f, Value x, bool mayBePositive) {
  Builder &b = f.b;
  auto vector = dyn_cast<VectorType>(f.type);
  bool hasInstruction = f.hasAvx512 && vector && vector.getRank() == 1 &&
                        vector.getNumElements() % kAvx512Lanes == 0;
  // Below this the result rounds to zero. It is selected and not computed, as
  // an underflow is slow on many CPUs and masked attention scores cause many.
  Value least = f.constant(-103.98F), vanishes = f.less(x, least);
  x = f.select(vanishes, hasInstruction ? f.constant(0) : least, x);
  if (mayBePositive)
    x = f.atMost(x, 89);

  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here
  // with the bias of an exponent. 2^n need not be a normal number, so 2^64 of
  // it moves to the other factor.
  constexpr int kMoved = 64, kBias = 127, kFractionBits = 23;
  Value magic = f.constant(0x1.8p23F + kBias + kMoved);
  Value shifted =
      f.multiplyAdd(x, f.constant(std::numbers::log2e_v<float>), magic);
  Value n = b.create<arith::SubFOp>(shifted, magic);
  // ln(2) in two parts, the first short enough for its product to be exact.
  Value r = f.multiplyAdd(n, f.constant(-0x1.62e4p-1F), x);
  r = f.multiplyAdd(n, f.constant(-0x1.7f7d1cp-20F), r);
  std::array series = {0.00138145604F,
                       0.00836873613F,
                       0.041668389F,
                       0.166665211F,
                       0.49999994F,
                       1.F,
                       1.F};
  if (hasInstruction)
    return f.select(vanishes, f.constant(0),
                    scaleByInstruction(b, f.polynomial(r, series), n));

  for (float &coefficient : series)
    coefficient = std::ldexp(coefficient, -kMoved);
  Bits power(b, f.polynomial(r, series));
  // Shifting into the exponent field discards the bits of 1.5 * 2^23.
  Bits scale = Bits(b, shifted) << kFractionBits;
  if (mayBePositive) {
    Bits back = power.getConstant(2 * kMoved << kFractionBits)
                    .onlyIf(f.less(f.constant(1), x), 0);
    power = power + Value(back);
    scale = scale - Value(back);
  }
  Value result =
      f.multiply(power.as(b.getF32Type()),
                 f.select(vanishes, f.constant(0), scale.as(b.getF32Type())));
  return mayBePositive ? keepRounded(b, result) : result;
}

/// `x * P(x^2) / Q(x^2)`, for an odd function that rounds to 1 past `limit`.
/// The coefficients are minimax fits for relative error.
Value expandSaturating(Floats f, Value x, float limit, ArrayRef<float> p,
                       ArrayRef<float> q) {
  Value size = f.b.create<math::AbsFOp>(x);
  Value square = f.multiply(size, size);
  Value numerator = f.multiply(size, f.polynomial(square, p));
  Value ratio = f.atMost(
      f.b.create<arith::DivFOp>(numerator, f.polynomial(square, q)), 1);
  return f.b.create<math::CopySignOp>(
      f.select(f.less(f.constant(limit), size), f.constant(1), ratio), x);
}

Value expandErf(Floats f, Value x) {
  return expandSaturating(f, x, 3.92F,
                          {1.9867814e-06F, 0.000284567184F, 0.00388338207F,
                           0.05310186F, 0.193545893F, 1.12837911F},
                          {3.74202318e-05F, 0.0011855812F, 0.015207326F,
                           0.115350351F, 0.504858136F, 1});
}

Value expandTanh(Floats f, Value x) {
  return expandSaturating(
      f, x, 9.01F,
      {1.32429054e-08F, 2.05341221e-05F, 0.00349129201F, 0.133775011F, 1},
      {7.73248132e-07F, 0.000327842368F, 0.0258609205F, 0.46710822F, 1});
}

struct ExpandMath : impl::ExpandMathBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(makeArithmeticPlain(getOperation(), convertsBFloat16)))
      return signalPassFailure();
    getOperation().walk([&](Operation *op) {
      Builder b(op->getLoc(), op);
      if (Value expanded = expandElementary(op))
        return IRRewriter(b).replaceOp(op,
                                       expanded.getDefiningOp<arith::MulFOp>()
                                           ? keepRounded(b, expanded)
                                           : expanded);
      if (!isa<math::ExpOp, math::ErfOp, math::TanhOp>(op) ||
          !getElementTypeOrSelf(op->getResult(0)).isF32())
        return;
      Floats f{b, op->getResult(0).getType(), hasAvx512};
      Value x = op->getOperand(0);
      IRRewriter(b).replaceOp(
          op, isa<math::ErfOp>(op) ? expandErf(f, x)
              : isa<math::TanhOp>(op)
                  ? expandTanh(f, x)
                  : expandExp(f, x, !op->hasAttr(kNotPositiveAttr)));
    });

    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    if (failed(
            convertOps(getOperation(), std::move(patterns), [](Operation *op) {
              return isa<math::AcoshOp, math::AsinhOp, math::AtanhOp,
                         math::CbrtOp, math::ErfOp, math::ErfcOp, math::ExpM1Op,
                         math::Log1pOp>(op);
            })))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet
