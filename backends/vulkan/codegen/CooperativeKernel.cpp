#include "backends/vulkan/codegen/CooperativeKernel.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/Emit.h"
#include "compiler/codegen/gpu/TileKernel.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

using Layout = spirv::CooperativeMatrixLayoutKHR;

/// The subgroups form a square of this side.
constexpr int64_t kSide = 2, kSubgroups = kSide * kSide;
constexpr int64_t kRunWords = 4;
constexpr int64_t kSmallRepeats = 2, kLargeRepeats = 4;

/// Of a tile: two matrices if the scales allow, or else one. 0 if the matrix
/// cannot hold the factors.
int64_t chooseDepth(CooperativeAttr matrix, const gpu::Matmul &matmul) {
  for (int64_t depth : {2 * matrix.getK(), matrix.getK()})
    if (gpu::TileKernel::fit(matmul, matrix.getElement(), depth))
      return depth;
  return 0;
}

/// One whose sums have the shape of those of `matrix`, and the type `sum`. Null
/// if the device may have no such sums.
CooperativeAttr findSums(const Profile &profile, CooperativeAttr matrix,
                         Type sum) {
  for (CooperativeAttr other : llvm::concat<const CooperativeAttr>(
           ArrayRef(matrix), ArrayRef(profile.matrices)))
    if (other.getM() == matrix.getM() && other.getN() == matrix.getN() &&
        other.getElementTypes().back() == sum)
      return other;
  return {};
}

/// Each subgroup has a square of `repeats` matrices.
class CooperativeKernel final : public gpu::TileKernel {
public:
  CooperativeKernel(VulkanLauncher &launcher, gpu::Matmul &matmul,
                    CooperativeAttr matrix, int64_t repeats)
      : TileKernel(launcher, matmul,
                   {.lines = {kSide * repeats * matrix.getM(),
                              kSide * repeats * matrix.getN()},
                    .depth = chooseDepth(matrix, matmul),
                    .threads = kSubgroups * launcher.profile.subgroupSize,
                    .run = kRunWords * 32 /
                           matrix.getElement().getIntOrFloatBitWidth(),
                    .element = matrix.getElement()}),
        matrix(matrix), repeats(repeats), perWord(tiling.run / kRunWords),
        subgroupSize(launcher.profile.subgroupSize),
        sumType(
            findSums(launcher.profile, matrix, matmul.sum).getMatrixType(2)) {}

private:
  int64_t countLines(int side) const {
    return side == 0 ? matrix.getM() : matrix.getN();
  }

  /// A tile lies as its factor does, in words, padded against bank conflicts.
  int64_t getPitch(int side) const {
    return (readers[side].isAlongK ? tiling.depth : tiling.lines[side]) /
               perWord +
           kRunWords;
  }
  int64_t countWords(int side) const {
    return getPitch(side) *
           (readers[side].isAlongK ? tiling.lines[side] : tiling.depth);
  }
  int64_t countStagedWords() const {
    return kSubgroups * matrix.getM() * matrix.getN();
  }
  int64_t countSharedBytes() const override {
    return 4 * (countWords(0) + countWords(1) + countStagedWords());
  }

  Value getTile(int side) {
    return launcher.getShared(4 * side * countWords(0), b.getI32Type(),
                              countWords(side));
  }
  Index locate(int side, Index line, Index k) const {
    return readers[side].isAlongK ? line * getPitch(side) + k / perWord
                                  : k * getPitch(side) + line / perWord;
  }

  Value getPointer(Value memref, Index word) {
    return b.create<AddressOp>(
        spirv::PointerType::get(b.getI32Type(), spirv::StorageClass::Workgroup),
        memref, word);
  }
  Value getInt32(int64_t value) {
    return b.create<arith::ConstantOp>(
        b.getI32IntegerAttr(static_cast<int>(value)));
  }
  spirv::MemoryAccessAttr getAccess() {
    return b.getAttr<spirv::MemoryAccessAttr>(
        spirv::MemoryAccess::NonPrivatePointer);
  }
  Value cast(Value value, Type type) {
    return b.create<UnrealizedConversionCastOp>(type, value).getResult(0);
  }

  /// The first line of a matrix of this thread's subgroup.
  Index getPlace(int side, Index repeat) {
    Index subgroup = launcher.divideThread(subgroupSize);
    return ((side == 0 ? subgroup / kSide : subgroup % kSide) * repeats +
            repeat) *
           countLines(side);
  }

  Value fill(Type type, int64_t number) {
    Type element =
        llvm::cast<spirv::CooperativeMatrixType>(type).getElementType();
    Value scalar = element.isInteger()
                       ? getInt32(number)
                       : b.create<arith::ConstantOp>(
                             b.getF32FloatAttr(static_cast<float>(number)));
    return b.create<spirv::CompositeConstructOp>(type, scalar);
  }
  Values getZeroSums() override {
    return Values(repeats * repeats, fill(sumType, 0));
  }

  Values fetch(int side, Index line, Index k) override {
    return fetchWords(side, line, k);
  }

  void stash(int side, Index line, Index k, ValueRange run) override {
    for (int64_t i = 0; i < kRunWords; ++i)
      b.create<memref::StoreOp>(run[i], getTile(side),
                                Value(locate(side, line, k) + i));
  }

  Value load(int side, int64_t repeat, int64_t k) {
    Value pointer = getPointer(
        getTile(side), locate(side, getPlace(side, {b, repeat}), {b, k}));
    return cast(b.create<spirv::KHRCooperativeMatrixLoadOp>(
                    matrix.getMatrixType(side), pointer,
                    readers[side].isAlongK == (side == 0) ? Layout::RowMajor
                                                          : Layout::ColumnMajor,
                    getInt32(getPitch(side)), getAccess(), IntegerAttr()),
                matrix.getVectorType(side));
  }

  /// With a stride of 0, all rows or all columns get the same scales.
  Value loadScales(int side, int64_t repeat) {
    return b.create<spirv::KHRCooperativeMatrixLoadOp>(
        sumType, getPointer(getScales(side), getPlace(side, {b, repeat})),
        side == 0 ? Layout::ColumnMajor : Layout::RowMajor, getInt32(0),
        getAccess(), IntegerAttr());
  }

  Values multiply(ValueRange before) override {
    Type own = matrix.getMatrixType(2);
    if (own == sumType && !factors[0].scale && !factors[1].scale)
      return addProducts(before);
    // Mesa converts a matrix of integers as unsigned, whatever the instruction.
    // This keeps a tile's sums positive, and exact in f32.
    int64_t bias = own == sumType ? 0 : 1 << 22;
    Values sums = addProducts(Values(before.size(), fill(own, bias)));
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      Value &sum = sums[i];
      if (own != sumType)
        sum = b.create<spirv::FSubOp>(
            b.create<spirv::ConvertSToFOp>(sumType, sum), fill(sumType, bias));
      for (int side : {0, 1})
        if (factors[side].scale)
          sum = b.create<spirv::FMulOp>(
              sum, loadScales(side, side == 0 ? i / repeats : i % repeats));
      sum = b.create<spirv::FAddOp>(before[i], sum);
    }
    return sums;
  }

  Values addProducts(ValueRange before) {
    Values sums(before);
    Attribute unchanged = b.getI64ArrayAttr({0, 1});
    for (int64_t k = 0; k < tiling.depth; k += matrix.getK()) {
      std::array<Values, 2> parts;
      for (int side : {0, 1})
        for (int64_t repeat = 0; repeat < repeats; ++repeat)
          parts[side].push_back(load(side, repeat, k));
      for (auto [i, sum] : llvm::enumerate(sums))
        sum = cast(b.create<TileOp>(
                       matrix.getVectorType(2), matrix,
                       Values{parts[0][i / repeats], parts[1][i % repeats]},
                       cast(sum, matrix.getVectorType(2)),
                       b.getArrayAttr({unchanged, unchanged})),
                   sum.getType());
    }
    return sums;
  }

  /// Large tiles have no registers for totals.
  std::optional<Index> getChunk() override {
    Index k = readers[0].depth;
    int64_t perStep = matrix.getK();
    if (matmul.sum.isInteger() || repeats == kLargeRepeats ||
        k.getConstant().value_or(INT64_MAX) <= kContractionChunk * perStep)
      return std::nullopt;
    // The total is a plain sum, so it should take few additions too.
    return Index(b, kContractionChunk * perStep)
        .onlyIf(k <= kHugeContraction.get(b.getContext()) * perStep,
                kTensorCoreChunk.get(matmul.sum.getContext()));
  }

  /// Matrices cannot be compared, as compensation would need for infinities.
  CompensatedSum carry(const CompensatedSum &sum) override {
    return {b.create<spirv::FAddOp>(sum.total, sum.rest),
            getZeroSums().front()};
  }

  /// Each matrix passes through shared memory, as nothing says which thread has
  /// which element.
  void store(ValueRange sums) override {
    int64_t count = matrix.getM() * matrix.getN();
    Value staged =
        launcher.getShared(countSharedBytes() - 4 * countStagedWords(),
                           b.getI32Type(), countStagedWords());
    Index first = launcher.divideThread(subgroupSize) * count;
    forRange(b, 0, std::ssize(sums), 1, [&](Index i) {
      for (int64_t which = 0; which < std::ssize(sums); ++which)
        when(b, i.equals(which), [&] {
          b.create<spirv::KHRCooperativeMatrixStoreOp>(
              getPointer(staged, first), sums[which], Layout::RowMajor,
              getInt32(matrix.getN()), getAccess(), IntegerAttr());
        });
      launcher.synchronize();
      forRange(b, launcher.getThread() % subgroupSize * kLanes, count,
               subgroupSize * kLanes, [&](Index at) {
                 Value words = b.create<vector::LoadOp>(
                     VectorType::get(kLanes, b.getI32Type()), staged,
                     Value(first + at));
                 finish(getPlace(0, i / repeats) + at / matrix.getN(),
                        getPlace(1, i % repeats) + at % matrix.getN(),
                        Bits(b, words).as(matmul.sum));
               });
      launcher.synchronize();
    });
  }

  CooperativeAttr matrix;
  int64_t repeats;
  /// Elements.
  int64_t perWord;
  int64_t subgroupSize;
  /// A matrix.
  Type sumType;
};

/// The best first: one that needs no scaling of its sums, and then one of
/// integers.
SmallVector<int64_t> listMatrices(const Profile &profile,
                                  const gpu::Matmul &matmul) {
  SmallVector<int64_t> positions;
  for (auto [position, matrix] : llvm::enumerate(profile.matrices))
    if (chooseDepth(matrix, matmul) != 0 &&
        findSums(profile, matrix, matmul.sum))
      positions.push_back(static_cast<int64_t>(position));
  auto getCost = [&](int64_t position) {
    Type element = profile.matrices[position].getElement();
    bool isPlain = element.isInteger() == matmul.sum.isInteger() &&
                   llvm::all_of(matmul.sides, [&](const auto &side) {
                     return ValueSets().get({side.value}).fits(element);
                   });
    return std::pair(!isPlain, !element.isInteger());
  };
  llvm::stable_sort(
      positions, [&](int64_t x, int64_t y) { return getCost(x) < getCost(y); });
  return positions;
}

/// Large tiles have no registers for totals, and so take only short sums.
SmallVector<int64_t> listRepeats(const gpu::Matmul &matmul) {
  if (matmul.sum.isInteger() ||
      matmul.count(matmul.k).getConstant().value_or(INT64_MAX) <=
          kTensorCoreChunk.get(matmul.sum.getContext()))
    return {kSmallRepeats, kLargeRepeats};
  return {kSmallRepeats};
}

} // namespace

std::optional<Configuration> chooseCooperative(const Profile &profile,
                                               const gpu::Matmul &matmul) {
  SmallVector<int64_t> matrices = listMatrices(profile, matmul);
  if (matrices.empty())
    return std::nullopt;
  SmallVector<int64_t> repeats = listRepeats(matmul);
  if (!gpu::mayFillGpu(matmul, kSide * repeats.back() *
                                   profile.matrices[matrices[0]].getM()))
    repeats = {kSmallRepeats};
  return gpu::unlessThin(matmul, Configuration{"cooperative"}
                                     .set("matrix", matrices[0])
                                     .setList("repeats", repeats));
}

void emitCooperative(VulkanLauncher &launcher, gpu::Matmul &matmul,
                     const ConfigurationReader &reader) {
  const Profile &profile = launcher.profile;
  SmallVector<int64_t> matrices = listMatrices(profile, matmul);
  if (matrices.empty())
    return reader.refuse(
        "no cooperative matrix of the profile holds these factors");
  CooperativeAttr matrix =
      profile.matrices[reader.getNumber("matrix", matrices)];
  SmallVector<int64_t> repeats = reader.getList("repeats", listRepeats(matmul));
  for (CooperativeAttr used : {matrix, findSums(profile, matrix, matmul.sum)})
    for (const std::string &feature : profile.getFeatures(used))
      launcher.needed.insert(feature);
  gpu::emitUnlessThin(launcher, matmul, reader, [&] {
    gpu::TileKernel::orient(matmul);
    gpu::emitForTileCount(launcher, matmul, repeats,
                          kSide * repeats.back() * matrix.getM(),
                          [&](int64_t count) {
                            CooperativeKernel(launcher, matmul, matrix, count)
                                .emit("cooperative");
                          });
  });
}

} // namespace tercet::vulkan
