#include "backends/cpu/codegen/WeightLayout.h"

#include "compiler/codegen/Bits.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// A group of 6-bit dots has so many words, each of so many bytes.
constexpr int64_t kWords = 3, kInWord = 4;

/// In the plain tensor. One of each adds up to an element's.
struct Offsets {
  std::vector<int64_t> matrices, rows, columns;
};

/// For each byte of a group whose rows lie side by side in the plain tensor,
/// and for each value of that byte, the bits that it sets in the group's word.
using WordTable = std::vector<std::array<uint32_t, 256>>;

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
  /// Of one matrix.
  int64_t countPanels() const {
    return llvm::divideCeilSigned(count(column), columnMultiple) *
           (columnMultiple / columns);
  }
  /// Is empty unless each group is whole bytes of the plain tensor, in order.
  WordTable makeWordTable(const Offsets &offsets) const;
  /// The offsets of a panel's columns.
  ArrayRef<int64_t> getColumns(const Offsets &offsets, int64_t panel) const {
    ArrayRef<int64_t> all = offsets.columns;
    size_t first = panel % countPanels() * columns;
    return all.drop_front(std::min(first, all.size())).take_front(columns);
  }
  /// Fills one panel, counted through all the matrices.
  template <int64_t Bits>
  void pack(const Offsets &offsets, std::span<const char> plain,
            std::span<char> packed, int64_t panel) const;
  /// Does the same, a word at a time.
  void packWords(const Offsets &offsets, const WordTable &table,
                 std::span<const char> plain, std::span<char> packed,
                 int64_t panel) const;

  /// Likewise, with `hasSixBits`.
  void packSixBits(const Offsets &offsets, std::span<const char> plain,
                   std::span<char> packed, int64_t panel) const;

  /// As `Packing::read`.
  Value read(Builder &b, Value packed, ValueRange indices) const;

  RankedTensorType type;
  SmallVector<int64_t> matrices;
  SmallVector<int64_t> rows;
  int64_t column;
  /// Of a panel. It is even, so panels of 4-bit elements are whole bytes.
  int64_t columns;
  int64_t columnMultiple;
  int64_t rowMultiple = 1;
  /// Where in its word each row of a group goes.
  SmallVector<int64_t> slots = {0};
  /// Is added to each element.
  uint8_t bias = 0;
  bool hasSixBits = false;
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

template <int64_t Bits>
void Panels::pack(const Offsets &offsets, std::span<const char> plain,
                  std::span<char> packed, int64_t panel) const {
  auto group = static_cast<int64_t>(slots.size());
  int64_t matrix = offsets.matrices[panel / countPanels()];
  ArrayRef<int64_t> taken = getColumns(offsets, panel);
  int64_t start = panel * countRows() * columns;
  for (auto [position, rowOffset] : llvm::enumerate(offsets.rows)) {
    int64_t row = static_cast<int64_t>(position), slot = row % group;
    int64_t to = start + (row - slot) * columns + slots[slot];
    for (int64_t columnOffset : taken) {
      int64_t from = matrix + rowOffset + columnOffset;
      if constexpr (Bits == 4)
        setNibble(packed, to, (getNibble(plain, from) + bias) % 16);
      else if constexpr (Bits == 8)
        packed[to] = static_cast<char>(plain[from] + bias);
      else
        copyElement<Bits>(plain, from, packed, to);
      to += group;
    }
  }
}

WordTable Panels::makeWordTable(const Offsets &offsets) const {
  int64_t bits = getStorageBits(type.getElementType());
  auto group = static_cast<int64_t>(slots.size());
  auto startsByte = [&](int64_t offset) { return offset * bits % 8 == 0; };
  auto isInOrder = [&](int64_t row) {
    return row % group == 0 ? startsByte(offsets.rows[row])
                            : offsets.rows[row] == offsets.rows[row - 1] + 1;
  };
  if (bits > 8 || group * bits != 32 || count(rows) % group != 0 ||
      !llvm::all_of(llvm::seq(count(rows)), isInOrder) ||
      !llvm::all_of(offsets.matrices, startsByte) ||
      !llvm::all_of(offsets.columns, startsByte))
    return {};
  WordTable table(sizeof(uint32_t));
  for (int64_t row : llvm::seq(group))
    for (auto [byte, word] : llvm::enumerate(table[row * bits / 8])) {
      uint32_t element = ((byte >> (row * bits % 8)) + bias) % (1U << bits);
      word |= element << (slots[row] * bits);
    }
  return table;
}

void Panels::packWords(const Offsets &offsets, const WordTable &table,
                       std::span<const char> plain, std::span<char> packed,
                       int64_t panel) const {
  int64_t bits = getStorageBits(type.getElementType());
  auto group = static_cast<int64_t>(slots.size());
  int64_t matrix = offsets.matrices[panel / countPanels()];
  ArrayRef<int64_t> taken = getColumns(offsets, panel);
  int64_t start = panel * countRows() * columns;
  for (int64_t row = 0; row < std::ssize(offsets.rows); row += group) {
    char *to = &packed[(start + row * columns) * bits / 8];
    for (int64_t column : taken) {
      const char *from =
          &plain[(matrix + offsets.rows[row] + column) * bits / 8];
      uint32_t word = 0;
      for (size_t byte = 0; byte < sizeof(word); ++byte)
        word |= table[byte][static_cast<uint8_t>(from[byte])];
      std::memcpy(to, &word, sizeof(word));
      to += sizeof(word);
    }
  }
}

void Panels::packSixBits(const Offsets &offsets, std::span<const char> plain,
                         std::span<char> packed, int64_t panel) const {
  int64_t matrix = offsets.matrices[panel / countPanels()];
  ArrayRef<int64_t> taken = getColumns(offsets, panel);
  for (int64_t row = 0; row < std::ssize(offsets.rows); ++row) {
    int64_t slot = row % Matmul::kSixBitGroup, own = slot / kInWord;
    int64_t place =
        (panel * countRows() + row - slot) * columns * kWords / kInWord +
        slot % kInWord;
    auto setBits = [&](int64_t word, int bits) {
      char &byte = packed[place + word * columns * kInWord];
      byte = static_cast<char>(byte | bits);
    };
    for (int64_t column : taken) {
      auto element = static_cast<uint8_t>(
          plain[matrix + offsets.rows[row] + column] + bias);
      if (own < kWords)
        setBits(own, element);
      else
        for (int64_t word = 0; word < kWords; ++word)
          setBits(word, (element >> (2 * word) & 3) << 6);
      place += kInWord;
    }
  }
}

Value Panels::read(Builder &b, Value packed, ValueRange indices) const {
  auto flatten = [&](ArrayRef<int64_t> dims) {
    Index flat(b, 0);
    for (int64_t dim : dims)
      flat = flat * type.getDimSize(dim) + indices[dim];
    return flat;
  };
  auto get = [&](Index place) -> Value {
    return b.create<tensor::ExtractOp>(packed, Value(place));
  };
  Index row = flatten(rows), line = flatten(column);
  Index panel = flatten(matrices) * countPanels() + line / columns;
  int64_t group = hasSixBits ? Matmul::kSixBitGroup : std::ssize(slots);
  Index slot = row % group,
        first = (panel * countRows() + row - slot) * columns;
  if (!hasSixBits) {
    Index moved = slot;
    for (int64_t each : llvm::seq(group))
      if (slots[each] != each)
        moved = Index(b, slots[each]).onlyIf(slot.equals(each), moved);
    Value element = get(first + line % columns * group + moved);
    return bias == 0 ? element : Bits(b, element) - bias;
  }
  Index place =
      first / kInWord * kWords + line % columns * kInWord + slot % kInWord;
  auto getByte = [&](Index word) {
    return Bits(b, get(place + word * (columns * kInWord)));
  };
  Bits last = getByte({b, 0}) >> 6;
  for (int64_t word = 1; word < kWords; ++word)
    last = last | Value(getByte({b, word}) >> 6 << 2 * word);
  Index own = slot / kInWord;
  return (getByte(own.min(kWords - 1)) & 63).onlyIf(own < kWords, Value(last)) -
         bias;
}

Packing Panels::getPacking() const {
  int64_t bits = hasSixBits ? 6 : getStorageBits(type.getElementType());
  int64_t panels = count(matrices) * countPanels();
  auto offsets = std::make_shared<Offsets>(
      listOffsets(matrices), listOffsets(rows), listOffsets(column));
  auto table = std::make_shared<WordTable>(makeWordTable(*offsets));
  Packing packing{
      llvm::formatv("{0};{1};{2};{3};{4};{5};{6};{7};{8}",
                    llvm::iterator_range(matrices), llvm::iterator_range(rows),
                    column, columns, countPanels(), rowMultiple,
                    llvm::iterator_range(slots), +bias, bits),
      static_cast<uint64_t>(panels * countRows() * columns * bits / 8), panels,
      [*this, offsets, table, bits](std::span<const char> plain,
                                    std::span<char> packed, int64_t panel) {
        if (hasSixBits)
          return packSixBits(*offsets, plain, packed, panel);
        if (!table->empty())
          return packWords(*offsets, *table, plain, packed, panel);
        withStorageBits(bits, [&]<int64_t Bits>() {
          pack<Bits>(*offsets, plain, packed, panel);
        });
      }};
  Type element = type.getElementType();
  if ((bias == 0 || element.isInteger()) &&
      count(matrices) * count(rows) * count(column) == type.getNumElements()) {
    packing.read = std::bind_front(&Panels::read, *this);
    packing.packedType = RankedTensorType::get(
        static_cast<int64_t>(packing.bytes) * 8 / getStorageBits(element),
        element);
  }
  return packing;
}

RankedTensorType typeOf(OpOperand *operand) {
  return cast<RankedTensorType>(operand->get().getType());
}

Panels getElementPanels(const Matmul &matmul) {
  AffineMap map = matmul.b.getIndexingMap();
  auto findDims = [&](ArrayRef<unsigned> loops) {
    SmallVector<int64_t> dims;
    for (unsigned loop : loops)
      if (int64_t dim = findPosition(map, loop); dim >= 0)
        dims.push_back(dim);
    return dims;
  };
  Panels panels{typeOf(matmul.b.operand), findDims(matmul.listMatrixLoops()),
                findDims(matmul.k),       findPosition(map, matmul.n),
                matmul.storedColumns,     matmul.paddedColumns};
  if (matmul.layout == Matmul::Layout::Panels)
    return panels;

  Type element = panels.type.getElementType();
  int64_t bits = getStorageBits(element);
  panels.rowMultiple = Matmul::kMaxSpan;
  panels.slots = llvm::to_vector(llvm::seq(getWordBits(element) / bits));
  if (matmul.layout == Matmul::Layout::Dots) {
    int64_t perWord = 32 / matmul.getDotBits();
    for (int64_t &slot : panels.slots)
      slot = slot % perWord * (matmul.getDotBits() / bits) + slot / perWord;
    panels.bias = matmul.getBias();
    panels.hasSixBits = matmul.hasSixBits;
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

int64_t findMatrixDimension(const Matmul &matmul, AffineMap parameter) {
  return matmul.groups ? findPosition(parameter, matmul.groups->loop) : -1;
}

Packings getPackings(const Matmul &matmul) {
  Packings packings;
  auto add = [&](OpOperand *operand, const Panels &panels) {
    packings[cast<BlockArgument>(operand->get()).getArgNumber()] =
        panels.getPacking();
  };
  if (matmul.layout != Matmul::Layout::AsGiven && !matmul.isPackedLate)
    add(matmul.b.operand, getElementPanels(matmul));
  for (OpOperand *parameter : matmul.packedParameters) {
    linalg::GenericOp op = matmul.stage.root;
    AffineMap map = op.getMatchingIndexingMap(parameter);
    int64_t column = findPosition(map, matmul.n),
            outer = findMatrixDimension(matmul, map);
    SmallVector<int64_t> matrices, rows;
    for (int64_t dim : llvm::seq(typeOf(parameter).getRank()))
      if (dim != column)
        (dim == outer ? matrices : rows).push_back(dim);
    add(parameter, {typeOf(parameter), matrices, rows, column,
                    matmul.paddedColumns, matmul.paddedColumns});
  }
  return packings;
}

} // namespace tercet::cpu
