#include "backends/cpu/codegen/Matmul.h"

#include "backends/cpu/codegen/Amx.h"
#include "backends/cpu/codegen/Pairs.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include <numeric>

using namespace mlir;

namespace tercet::cpu {

static bool isSigned(const Factor &factor) {
  return matchQuantizedIntegers(factor).value_or(QuantizedIntegers()).isSigned;
}

/// Empty if the factors are not both small integers.
static StringRef findDotForm(const Matmul &matmul, const Target &target) {
  Type weight = matmul.b.getElement().getType();
  if (!matchQuantizedIntegers(matmul.a) || !matchQuantizedIntegers(matmul.b) ||
      !(weight.isInteger(4) || weight.isInteger(8)) ||
      matmul.getSpan(matmul.a, matmul.getSpan(matmul.b)) < Matmul::kStep)
    return {};
  if (target.hasVnni)
    return target.isEmulated ? "emulated" : "vnni";
  // Without VNNI, products of bytes saturate, unless those of B are small.
  if (!target.multipliesBytes)
    return "halves";
  if (weight.isInteger(4))
    return "nibbles";
  if (hasNarrowElements(matmul.b))
    return "narrow";
  // This form is the slowest, and is there for the few parts that SmallWeights
  // does not find.
  return hasMostlySmallElements(matmul.b) && !isSigned(matmul.a) &&
                 matmul.getSpan(matmul.a, matmul.getSpan(matmul.b)) ==
                     Matmul::kMaxSpan
             ? "split"
             : "halves";
}

/// A weight in another layout can be read by nothing but its own factor.
static bool isOwnWeight(const Contraction &contraction, int side,
                        OpOperand *operand) {
  const Factor &other = contraction.factors[1 - side];
  return isWeight(operand->get()) && operand->get().hasOneUse() &&
         other.operand != operand &&
         !llvm::is_contained(other.parameters, operand);
}

bool suitsTiles(const Fusion &fusion) {
  if (!fusion.contraction)
    return false;
  Type sum = fusion.contraction->getSumType();
  linalg::GenericOp product = fusion.stages[0].root;
  // A tensor that the kernel makes, such as an empty one, is not in memory.
  return (sum.isF32() || sum.isF64() || sum.isInteger(32) ||
          sum.isInteger(64)) &&
         llvm::none_of(product.getDpsInputs(), [](Value input) {
           return isa<TensorType>(input.getType()) &&
                  !isa<BlockArgument>(input);
         });
}

bool isPackable(const Contraction &contraction, int side) {
  const Factor &factor = contraction.factors[side];
  AffineMap map = factor.getIndexingMap();
  return isOwnWeight(contraction, side, factor.operand) &&
         !factor.ownLoops.empty() && map.isProjectedPermutation() &&
         llvm::all_of(contraction.depth,
                      [&](unsigned loop) { return map.isFunctionOfDim(loop); });
}

unsigned findInnermostLoop(const Fusion &fusion, int side) {
  SmallVector<unsigned> loops = fusion.contraction->factors[side].ownLoops;
  sortAsStored(loops, fusion.stages[0].getResultMap());
  return loops.back();
}

Matmul Matmul::orient(const Fusion &fusion, int side) {
  const Contraction &contraction = fusion.contraction.value();
  Matmul matmul{.stage = fusion.stages[0],
                .a = contraction.factors[1 - side],
                .b = contraction.factors[side],
                .m = contraction.factors[1 - side].ownLoops,
                .n = findInnermostLoop(fusion, side),
                .k = contraction.depth,
                .groups = contraction.groups};
  for (unsigned loop = 0; loop < matmul.stage.root.getNumParallelLoops();
       ++loop)
    if (loop != matmul.n && !llvm::is_contained(matmul.m, loop))
      matmul.batch.push_back(loop);
  sortAsStored(matmul.k, matmul.a.getIndexingMap());
  return matmul;
}

Matmul::Layout Matmul::findLayout(const Target &target) const {
  return b.isPlain()                           ? Layout::Panels
         : !findDotForm(*this, target).empty() ? Layout::Dots
                                               : Layout::Words;
}

bool Matmul::suitsDotsAsGiven(const Target &target) const {
  auto changesAlongK = [&](const Factor &factor) {
    return llvm::any_of(
        k, [&](unsigned loop) { return factor.getBlockSize(loop) != 0; });
  };
  return !m.empty() && !b.isPlain() &&
         (k.size() == 1 || !(changesAlongK(a) || changesAlongK(b))) &&
         !findDotForm(*this, target).empty();
}

bool Matmul::keepsSigns() const {
  return getDotBits() == 8 && b.getElement().getType().isInteger(8) &&
         isSigned(b) && !isSigned(a);
}

int64_t Matmul::getBias() const {
  if (keepsSigns() || !isSigned(b))
    return 0;
  if (hasSixBits)
    return 1 << 5;
  return hasNarrowElements(b)
             ? kLargestNarrow
             : int64_t{1} << (getStorageBits(b.getElement().getType()) - 1);
}

SmallVector<unsigned> Matmul::listMatrixLoops() const {
  if (groups)
    return {groups->loop};
  return llvm::filter_to_vector(batch, [&](unsigned loop) {
    return b.getIndexingMap().isFunctionOfDim(loop);
  });
}

Matmul::Unit Matmul::findUnit(const Target &target,
                              const CompileOptions &options) const {
  int64_t narrowest = layout == Layout::AsGiven ? columns : storedColumns;
  if (!options.isEnabled(kMatrixUnits) || m.empty() || narrowest < kTileSide)
    return Unit::Vectors;
  if (layout == Layout::Dots)
    return target.hasAmx && getSpan(a, getSpan(b)) == kMaxSpan ? Unit::Amx
                                                               : Unit::Vectors;
  std::optional<int64_t> terms = Pairs::countTerms(*this, options.allowBf16);
  // Two terms take twice the instructions, which leaves only AMX a gain.
  return terms && target.hasAmx             ? Unit::Amx
         : terms == 1 && target.hasBf16Dots ? Unit::Bf16Dots
                                            : Unit::Vectors;
}

void Matmul::configureUnit(Unit best, const ConfigurationReader &reader) {
  StringRef name = kUnitNames[static_cast<size_t>(best)];
  if (best != Unit::Vectors &&
      reader.getWord("unit", {kUnitNames[0], name}) == name)
    unit = best;
}

SmallVector<int64_t> Matmul::listColumns(const Target &target) const {
  int64_t bytes = getStorageBits(b.value.getType()) / 8;
  // An emulated unit gets the panels that it would have beside AVX-512.
  int64_t most =
      target.isEmulated && !b.isPlain() ? 4 * 64 : target.getTileBytes();
  return listPowersOfTwo(target.vectorBytes / bytes, most / bytes);
}

/// All of `Matmul::configure` but the unit.
static Matmul configureLayout(const Fusion &fusion, const Target &target,
                              const ConfigurationReader &reader) {
  const Contraction &contraction = fusion.contraction.value();
  SmallVector<int64_t> sides;
  for (int side : {0, 1})
    if (contraction.groups ? side == contraction.groups->side
                           : !contraction.factors[side].ownLoops.empty())
      sides.push_back(side);
  auto side = static_cast<int>(reader.getNumber("side", sides));
  Matmul matmul = Matmul::orient(fusion, side);
  SmallVector<int64_t> widths = matmul.listColumns(target);
  matmul.columns = reader.getNumber("columns", widths);

  SmallVector<StringRef> layouts = {kLayoutNames[0]};
  if (matmul.suitsDotsAsGiven(target))
    layouts.push_back(kLateDotsName);
  if (isPackable(contraction, side))
    layouts.push_back(
        kLayoutNames[static_cast<size_t>(matmul.findLayout(target))]);
  StringRef layout = reader.getWord("layout", layouts);
  if (layout == kLayoutNames[0])
    return matmul;

  matmul.layout = matmul.findLayout(target);
  matmul.dotForm = findDotForm(matmul, target);
  if (layout == kLateDotsName) {
    matmul.isPackedLate = true;
    matmul.storedColumns = matmul.paddedColumns = matmul.columns;
    return matmul;
  }
  matmul.storedColumns = reader.getNumber(
      "stored", listPowersOfTwo(widths.front(), matmul.columns));
  matmul.paddedColumns = reader.getNumber(
      "padded", listPowersOfTwo(matmul.columns, 4 * matmul.columns));
  for (OpOperand *parameter : matmul.b.parameters) {
    AffineMap map = matmul.stage.root.getMatchingIndexingMap(parameter);
    auto along =
        llvm::make_filter_range(map.getResults(), [&](AffineExpr expr) {
          return expr.isFunctionOfDim(matmul.n);
        });
    if (isOwnWeight(contraction, side, parameter) &&
        llvm::hasSingleElement(along) && isa<AffineDimExpr>(*along.begin()))
      matmul.packedParameters.push_back(parameter);
  }
  return matmul;
}

Matmul Matmul::configure(const Fusion &fusion, const Target &target,
                         const CompileOptions &options,
                         const ConfigurationReader &reader) {
  Matmul matmul = configureLayout(fusion, target, reader);
  matmul.configureUnit(matmul.findUnit(target, options), reader);
  matmul.roundsToBf16 = options.allowBf16;
  matmul.invariantRows = options.invariantRows;
  matmul.hasSixBits =
      options.isEnabled(kSixBitWeights) && matmul.layout == Layout::Dots &&
      !matmul.isPackedLate && hasSixBitElements(matmul.b) &&
      matmul.getDotBits() == 8 && !matmul.keepsSigns() &&
      matmul.getSpan(matmul.a, matmul.getSpan(matmul.b)) >= kSixBitGroup;
  matmul.prefetches = options.isEnabled(kPrefetching);
  matmul.packsShortRuns = options.isEnabled(kRunPacking);
  return matmul;
}

int64_t Matmul::getSpan(const Factor &factor, int64_t limit) const {
  int64_t span = std::gcd(factor.getBlockSize(k.back()), limit);
  bool changes = llvm::any_of(
      k, [&](unsigned loop) { return factor.getBlockSize(loop) != 0; });
  if (k.size() == 1 || !changes)
    return span;
  auto weight = cast<ShapedType>(b.operand->get().getType());
  return std::gcd(
      span, weight.getDimSize(findPosition(b.getIndexingMap(), k.back())));
}

} // namespace tercet::cpu
