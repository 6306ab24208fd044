#include "backends/hopper/codegen/wgmma/Arithmetic.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"
#include "compiler/ir/Threshold.h"
#include "compiler/ir/ValueSet.h"

#include <numeric>

using namespace mlir;

namespace tercet::hopper {

using gpu::Matmul;

SmallVector<OpOperand *> findInputs(Value value) {
  SmallVector<OpOperand *> inputs;
  SetVector<Value> used;
  used.insert(value);
  for (size_t next = 0; next < used.size(); ++next) {
    Value part = used[next];
    auto op = dyn_cast<linalg::GenericOp>(part.getParentBlock()->getParentOp());
    if (op && part.getDefiningOp())
      used.insert_range(part.getDefiningOp()->getOperands());
    else if (op)
      inputs.push_back(op.getMatchingOpOperand(cast<BlockArgument>(part)));
  }
  return inputs;
}

int64_t getSpan(const Matmul &matmul, OpOperand *input) {
  AffineMap map = matmul.shape.stage.root.getMatchingIndexingMap(input);
  if (llvm::none_of(matmul.k,
                    [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
    return 0;
  int64_t span =
      matmul.k.size() == 1
          ? 0
          : matmul.shape.sizes[matmul.k.back()].getConstant().value_or(1);
  for (AffineExpr expr : map.getResults())
    span = std::gcd(span, getBlockSize(expr, matmul.k.back()));
  return span;
}

int64_t getSpan(const Matmul &matmul, Value value) {
  int64_t span = 0;
  for (OpOperand *input : findInputs(value))
    span = std::gcd(span, getSpan(matmul, input));
  return span;
}

namespace {

enum class Kind : uint8_t { Int8, Fp8, BF16, F16, TF32 };

/// Sums of products of two such can neither overflow f32 nor underflow it.
bool isModerate(const ValueSet &set) {
  return set.getMagnitude() <= 0x1p17 && set.quantum >= -24;
}

bool isTooThin(const Matmul &matmul) {
  // Less than one WGMMA's worth, or a row for each of many matrices.
  return matmul.count(matmul.k).getConstant().value_or(16) < 16 ||
         (!matmul.batch.empty() &&
          llvm::any_of(
              matmul.sides,
              [](const auto &side) { return side.ownLoops.empty(); }));
}

/// The matrices become A, and a tile of B starts where a group does. So nothing
/// may need an alignment along the rows, or a second look at a sum.
bool takesGroups(const Matmul &matmul) {
  return matmul.batch.empty() && matmul.getContiguousSide() == 1 &&
         matmul.isContiguous(matmul.sides[0].operand, matmul.k) &&
         !mayHaveExtremeScale(matmul.sides[1]) &&
         !holdsCheck(matmul.shape.stage.getLast()) &&
         matmul.count(matmul.k).getConstant().value_or(INT64_MAX) <=
             kTensorCoreChunk.get(matmul.sum.getContext());
}

/// Whether it can be staged in shared memory, or is a scalar.
bool isStageable(KernelScope &scope, OpOperand *input) {
  return !isa<TensorType>(input->get().getType()) ||
         (scope.getView(input->get()).memref &&
          getStorageBits(getElementTypeOrSelf(input->get())) <= 32);
}

class Chooser {
public:
  explicit Chooser(Matmul &matmul)
      : matmul(matmul),
        b(Builder::atBlockTerminator(matmul.shape.stage.root.getLoc(),
                                     matmul.shape.stage.root.getBody())) {}

  std::optional<Arithmetic> choose(const CompileOptions &options,
                                   bool mayUseRegisters) {
    // Sums of fp8 keep fewer bits than f32 has. Those of f16 do not, and one
    // instruction converts two elements to it.
    Kind narrowFloat =
        options.allowFp8Sums || !tryKind(Kind::Fp8) ? Kind::Fp8 : Kind::F16;
    std::optional<Arithmetic> best;
    for (Kind kind : {Kind::Int8, narrowFloat, Kind::BF16, Kind::F16})
      if (std::optional<Arithmetic> next = tryKind(kind);
          next && (!best || getCost(*next) < getCost(*best)))
        best = next;
    if (!best && options.allowTf32 && matmul.sum.isF32())
      best = tryKind(Kind::TF32);
    if (!best)
      return std::nullopt;
    bool swaps = getClaimToA(*best, kB) > getClaimToA(*best, kA);
    swaps |= matmul.groups.has_value();
    if (!mayUseRegisters && !staysDirect(*best, swaps ? kB : kA)) {
      swaps = !swaps;
      if (matmul.groups || !staysDirect(*best, swaps ? kB : kA))
        return std::nullopt;
    }
    if (swaps) {
      std::swap(best->sides[kA], best->sides[kB]);
      std::swap(matmul.sides[kA], matmul.sides[kB]);
    }
    std::array<bool, 2> moderate = {
        isModerate(sets.get({best->sides[kA].operand})),
        isModerate(sets.get({best->sides[kB].operand}))};
    for (int side : {kA, kB})
      complete(best->sides[side], matmul.sides[side], moderate[1 - side]);
    placeScales(best->sides);
    return best;
  }

private:
  /// The type of that kind which holds `value` exactly, or null.
  Type findType(Kind kind, Value value) {
    ValueSet set = sets.get({value});
    switch (kind) {
    case Kind::Int8:
      for (bool isSigned : {true, false})
        if (set.fits(b.getI8Type(), !isSigned))
          return b.getIntegerType(8, isSigned);
      return {};
    case Kind::Fp8: {
      Type type = sets.skipConversions({value}).value.getType();
      return isa<Float8E4M3FNType, Float8E5M2Type>(type) ? type : Type();
    }
    case Kind::TF32:
      return b.getF32Type();
    default:
      Type type = kind == Kind::F16 ? b.getF16Type() : b.getBF16Type();
      // A stage's integer sums must be exact in f32.
      return set.fits(type) && (matmul.sum.isF32() || set.getMagnitude() < 512)
                 ? type
                 : Type();
    }
  }

  std::optional<Arithmetic::Side> trySide(Kind kind,
                                          const Matmul::Factor &factor) {
    Arithmetic::Side side{findType(kind, factor.value), factor.value};
    if (auto [unscaled, scale] = splitScale(factor);
        !side.type && scale && isModerate(sets.get({unscaled})))
      side = {findType(kind, unscaled), unscaled, scale,
              getSpan(matmul, scale)};
    if (!side.type ||
        side.span % (256 / side.type.getIntOrFloatBitWidth()) != 0)
      return std::nullopt;
    Value element = factor.getElement();
    side.isStored = sets.skipConversions({side.operand}).value == element &&
                    element.getType() == getSignless(side.type);
    // WGMMA transposes only 16-bit elements.
    side.isDirect =
        side.isStored && (side.type.getIntOrFloatBitWidth() == 16 ||
                          matmul.isContiguous(factor.operand, matmul.k) ||
                          isWeight(factor.operand->get()));
    return side;
  }

  std::optional<Arithmetic> tryKind(Kind kind) {
    auto left = trySide(kind, matmul.sides[0]),
         right = trySide(kind, matmul.sides[1]);
    if (!left || !right)
      return std::nullopt;
    Arithmetic arithmetic{{*left, *right}};
    // Tensor cores keep few bits of fp8's sums, and those of another type than
    // the total must stay exact.
    constexpr Threshold kSafeInIntegers{"products in an integer sum", 1 << 15,
                                        64};
    int64_t span = std::gcd(left->span, right->span);
    if (span != 0 || kind == Kind::Fp8 ||
        (kind == Kind::Int8
             ? matmul.sum.isF32() &&
                   matmul.count(matmul.k).getConstant().value_or(INT64_MAX) >
                       kSafeInIntegers.get(matmul.sum.getContext())
             : matmul.sum.isInteger()))
      arithmetic.promotion = std::gcd(span, arithmetic.getStageDepth());
    return arithmetic;
  }

  /// Only A can be decoded cheaply.
  static int getCost(const Arithmetic &arithmetic) {
    auto [left, right] = arithmetic.sides;
    return 2 * (!left.isStored && !right.isStored) +
           (left.span != 0 || right.span != 0);
  }

  /// B's lines are the ones whose count suits the tile, so a small or a dynamic
  /// side is better there.
  std::tuple<bool, bool, bool, bool, int64_t>
  getClaimToA(const Arithmetic &arithmetic, int side) const {
    return {!matmul.sides[side].ownLoops.empty(),
            !arithmetic.sides[side].isStored, !arithmetic.sides[side].isDirect,
            isWeight(matmul.sides[side].operand->get()),
            matmul.count(side).getConstant().value_or(0)};
  }

  /// Whether the side could be A and need no registers, even once it is
  /// complete.
  bool staysDirect(const Arithmetic &arithmetic, int side) {
    const Arithmetic::Side &own = arithmetic.sides[side];
    return own.isDirect && !matmul.sides[side].ownLoops.empty() &&
           (!own.scale ||
            isModerate(sets.get({arithmetic.sides[1 - side].operand})));
  }

  Type getSignless(Type type) {
    return type.isInteger() ? b.getI8Type() : type;
  }

  /// Moves the exponent of a small scale into the operand. The sums are then no
  /// larger than they will be when scaled, and so overflow no sooner.
  void moveExponent(Arithmetic::Side &side) {
    constexpr int kOne = 127, kLeast = kOne - 100, kFractionBits = 23;
    Bits exponent =
        (Bits(b, side.scale) >> kFractionBits & 0xFF).max(kLeast).min(kOne);
    Value power =
        (exponent << (kFractionBits - 16)).resize(16).as(b.getBF16Type());
    side.operand = b.create<arith::MulFOp>(
        side.operand, b.create<arith::ExtFOp>(b.getF32Type(), power));
    Bits inverse = ((exponent ^ -1) + (2 * kOne + 1)) << kFractionBits;
    side.scale =
        b.create<arith::MulFOp>(side.scale, inverse.as(b.getF32Type()));
  }

  void complete(Arithmetic::Side &side, const Matmul::Factor &factor,
                bool isOtherModerate) {
    Number plain = sets.skipConversions({side.operand});
    side.needsMask =
        plain.value != factor.getElement() && !sets.get(plain).isFinite;
    if (side.scale && !isOtherModerate) {
      moveExponent(side);
      side.isStored = side.isDirect = false;
      plain = {side.operand};
    }
    side.operand = convertExactly(b, plain, getSignless(side.type));
  }

  /// A total that extreme block scales have spoilt is beyond what a later scale
  /// can repair, so that one is applied along with them.
  void placeScales(std::array<Arithmetic::Side, 2> &sides) {
    for (int side : {kA, kB})
      sides[side].mayBeExtreme = sides[side].scale && sides[1 - side].scale &&
                                 !isModerate(sets.get({sides[side].scale}));
    for (int side : {kA, kB})
      sides[side].isPromoted =
          sides[side].span != 0 ||
          (sides[1 - side].span != 0 && sides[1 - side].mayBeExtreme);
  }

  Matmul &matmul;
  Builder b;
  ValueSets sets;
};

} // namespace

std::optional<Arithmetic> Arithmetic::choose(Matmul &matmul,
                                             const CompileOptions &options,
                                             bool mayUseRegisters) {
  if ((!matmul.sum.isF32() && !matmul.sum.isInteger(32)) || isTooThin(matmul) ||
      (matmul.groups && !takesGroups(matmul)))
    return std::nullopt;
  for (const Matmul::Factor &side : matmul.sides)
    for (OpOperand *input : findInputs(side.value))
      if (!isStageable(matmul.shape.scope, input))
        return std::nullopt;
  return Chooser(matmul).choose(options, mayUseRegisters);
}

} // namespace tercet::hopper
