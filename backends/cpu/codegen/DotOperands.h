#ifndef TERCET_BACKENDS_CPU_CODEGEN_DOTOPERANDS_H
#define TERCET_BACKENDS_CPU_CODEGEN_DOTOPERANDS_H

#include "backends/cpu/codegen/Amx.h"
#include "backends/cpu/codegen/MatmulScope.h"
#include "compiler/codegen/Bits.h"
#include "compiler/ir/Quantization.h"

namespace tercet::cpu {

/// The operands of a matmul in the layout Dots.
///
/// B is stored unsigned, with the zero point q. Since
///   sum(a * (b - q)) = sum(a * b) - q * sum(a),
/// packing also adds up each span of A. An A in bytes is stored signed, and
/// keeps its zero point p, as the difference would not fit. The term -p *
/// sum(b) then takes one more row, of ones. Where the factors keep their signs,
/// p and q are the program's own, and a term is left out if its zero point is
/// absent.
struct DotOperands {
  /// What is kept for each span of each row. The offset is `-sum(a)`, already
  /// times q if that is a constant, and the shift is -p.
  enum class Field : uint8_t { Offset, Scale, Shift };

  explicit DotOperands(MatmulScope &matmul);
  /// For a block of so many rows. Not for use inside a loop.
  void allocate(Index height);

  /// The values of k in a span, with the zeros that pad the last one.
  Range getDepth(Index current) const;
  bool hasOneZeroPoint() const;
  /// Whether there is a q.
  bool hasOffset() const {
    return right.zeroPoint || matmul.matmul.getBias() != 0;
  }
  /// Gives q for B's own zero point.
  Bits moveZeroPoint(mlir::Value zeroPoint);

  void packRows(const Point &origin, Range rows);
  /// These count rows from the start of the block.
  mlir::Value readWord(Index row, Index word);
  mlir::Value readField(Index row, Index current, Field field);
  WordMatrix getRows() const { return {words, Index(b, 0), rowWords}; }
  /// Whether a row that this task packed has an extreme scale.
  mlir::Value metExtremeRow();

  /// Does nothing unless B is packed late.
  void packPanel(const Point &origin, Index panel);
  /// The integers of `bits` from row `k` on, for `width` columns of the panel
  /// at `start`. `slot` is `k` within its group.
  mlir::Value readIntegers(Index start, Index k, int64_t slot, Index column,
                           int64_t width);
  /// One vector of row `k` of that panel, as the program has them.
  mlir::Value readElements(const LaneBuilder &lanes, Index start, Index k,
                           Index column);

  MatmulScope &matmul;
  Builder &b;
  QuantizedIntegers left;
  QuantizedIntegers right;
  /// Of the integers that the instruction multiplies.
  int64_t bits;
  /// What is taken from each element of A, to make it signed.
  int32_t lowering;
  /// Whether there is a p.
  bool isShifted;
  int64_t weightBits;
  /// The rows of B that share words.
  int64_t group;
  /// All scales and zero points are the same throughout this much of k.
  int64_t span;
  Index spans;
  Index padded;
  Index rowWords;

private:
  Bits toInteger(mlir::Value zeroPoint);
  int64_t countFields() const { return isShifted ? 3 : 2; }
  mlir::Value placeField(Index row, Index current, Field field) const;
  TensorView getRow(Index row) const;
  void copyRow(const Point &start, Index row);
  void addFields(const Point &start, Index row);
  void setMetExtreme(int32_t value);

  mlir::Value words;
  mlir::Value fields;
  /// One word. Null if no row can have an extreme scale.
  mlir::Value metExtreme;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_DOTOPERANDS_H
