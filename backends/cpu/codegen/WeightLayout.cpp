#include "backends/cpu/codegen/WeightLayout.h"

#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// A tensor's dimensions, by the part that each plays in its panels.
struct Panels {
  Packing getPacking() const;
  /// The offset of each point of `dims`, in row-major order.
  std::vector<int64_t> listOffsets(ArrayRef<int64_t> dims) const;
  int64_t count(ArrayRef<int64_t> dims) const {
    int64_t points = 1;
    for (int64_t dim : dims)
      points *= type.getDimSize(dim);
    return points;
  }
  int64_t countRows() const {
    return static_cast<int64_t>(llvm::alignTo(count(rows), rowMultiple));
  }
  void pack(std::span<const char> plain, std::span<char> packed) const;

  RankedTensorType type;
  SmallVector<int64_t> matrices;
  SmallVector<int64_t> rows;
  int64_t column;
  int64_t columns;
  int64_t rowMultiple = 1;
  /// Where in its word each row of a group goes.
  SmallVector<int64_t> slots = {0};
  /// Bits to invert in each element.
  uint8_t flipped = 0;
};

std::vector<int64_t> Panels::listOffsets(ArrayRef<int64_t> dims) const {
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  std::vector<int64_t> offsets = {0};
  for (int64_t dim : dims) {
    std::vector<int64_t> finer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < type.getDimSize(dim); ++i)
        finer.push_back(offset + i * strides[dim]);
    offsets = std::move(finer);
  }
  return offsets;
}

void Panels::pack(std::span<const char> plain, std::span<char> packed) const {
  int64_t bits = getStorageBits(type.getElementType());
  auto group = static_cast<int64_t>(slots.size());
  std::vector<int64_t> rowOffsets = listOffsets(rows);
  std::vector<int64_t> columnOffsets = listOffsets(column);
  int64_t panel = 0;
  for (int64_t matrix : listOffsets(matrices))
    for (ArrayRef rest(columnOffsets); !rest.empty();
         panel += countRows() * columns) {
      ArrayRef<int64_t> taken = rest.take_front(columns);
      rest = rest.drop_front(taken.size());
      int64_t row = 0;
      for (int64_t rowOffset : rowOffsets) {
        int64_t slot = row % group;
        int64_t to = panel + (row++ - slot) * columns + slots[slot];
        for (int64_t columnOffset : taken) {
          int64_t from = matrix + rowOffset + columnOffset;
          if (bits == 4)
            setNibble(packed, to, getNibble(plain, from) ^ flipped);
          else if (bits == 8)
            packed[to] = static_cast<char>(plain[from] ^ flipped);
          else
            std::memcpy(&packed[to * bits / 8], &plain[from * bits / 8],
                        bits / 8);
          to += group;
        }
      }
    }
}

Packing Panels::getPacking() const {
  uint64_t elements =
      count(matrices) * countRows() * llvm::alignTo(count(column), columns);
  return {llvm::formatv("{0};{1};{2};{3};{4};{5};{6}",
                        llvm::iterator_range(matrices),
                        llvm::iterator_range(rows), column, columns,
                        rowMultiple, llvm::iterator_range(slots), +flipped),
          llvm::divideCeil(elements * getStorageBits(type.getElementType()), 8),
          std::bind_front(&Panels::pack, *this)};
}

RankedTensorType typeOf(OpOperand *operand) {
  return cast<RankedTensorType>(operand->get().getType());
}

Panels getElementPanels(const Matmul &matmul, int64_t columns) {
  AffineMap map = matmul.b.getIndexingMap();
  auto findDims = [&](ArrayRef<unsigned> loops) {
    SmallVector<int64_t> dims;
    for (unsigned loop : loops)
      if (int64_t dim = findPosition(map, loop); dim >= 0)
        dims.push_back(dim);
    return dims;
  };
  Panels panels{typeOf(matmul.b.operand), findDims(matmul.batch),
                findDims(matmul.k), findPosition(map, matmul.n), columns};
  if (matmul.layout == Matmul::Layout::Panels)
    return panels;

  Type element = panels.type.getElementType();
  int64_t bits = getStorageBits(element);
  panels.rowMultiple = Matmul::kMaxSpan;
  panels.slots = llvm::to_vector(llvm::seq(getWordBits(element) / bits));
  if (matmul.layout == Matmul::Layout::Dots) {
    int64_t perWord = 32 / matmul.dotBits;
    for (int64_t &slot : panels.slots)
      slot = slot % perWord * (matmul.dotBits / bits) + slot / perWord;
    if (matchQuantizedIntegers(matmul.b).value_or(QuantizedIntegers()).isSigned)
      panels.flipped = 1 << (bits - 1);
  }
  return panels;
}

} // namespace

int64_t getWordBits(Type element) {
  // These are converted by way of f16, so their words are as wide as that.
  if (isa<FloatType>(element) && !element.isBF16() &&
      getStorageBits(element) <= 16)
    return 16;
  return std::max<int64_t>(getStorageBits(element), 32);
}

std::map<unsigned, Packing> getPackings(const Matmul &matmul, int64_t columns) {
  std::map<unsigned, Packing> packings;
  auto add = [&](OpOperand *operand, const Panels &panels) {
    packings[cast<BlockArgument>(operand->get()).getArgNumber()] =
        panels.getPacking();
  };
  if (matmul.layout != Matmul::Layout::AsGiven)
    add(matmul.b.operand, getElementPanels(matmul, columns));
  for (OpOperand *parameter : matmul.packedParameters) {
    linalg::GenericOp op = matmul.stage.root;
    int64_t column =
        findPosition(op.getMatchingIndexingMap(parameter), matmul.n);
    auto rows = llvm::to_vector(llvm::seq(typeOf(parameter).getRank()));
    llvm::erase(rows, column);
    add(parameter, {typeOf(parameter), {}, rows, column, columns});
  }
  return packings;
}

} // namespace tercet::cpu
