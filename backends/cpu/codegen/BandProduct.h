#ifndef TERCET_BACKENDS_CPU_CODEGEN_BANDPRODUCT_H
#define TERCET_BACKENDS_CPU_CODEGEN_BANDPRODUCT_H

#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Pairs.h"

namespace tercet::cpu {

/// Rows of f32 in memory.
struct Rows {
  TensorView getRow(Builder &b, Index row, Index length) const {
    TensorView view = TensorView::getDense(b, memref, b.getF32Type(), length);
    view.offset = first + row * step;
    return view;
  }

  mlir::Value memref;
  Index first;
  Index step;
};

/// One of attention's two matmuls, for a band of rows at a time. It takes a
/// block of B: some of its columns for the scores, and some of its depth for
/// the output. The band's sums start with that block's first column.
///
/// If there are many rows, all of B is packed once for all bands. With few,
/// each block is packed as it is used, or else read where it lies.
class BandProduct : public MatmulScope {
public:
  /// `overKeys` is the loop n or k.
  BandProduct(Task &task, const Matmul &matmul, const Target &target,
              unsigned overKeys);

  /// For a band of `height` rows, and blocks of at most so many columns and so
  /// much depth. Rows of sums are at least `leastStride` apart.
  void allocate(mlir::Value hasManyRows, mlir::Value takesPairs, Index height,
                Index blockColumns, Index blockDepth, Index leastStride);
  /// Packs all of B, for many rows.
  void packAll(const Point &origin);
  /// The encoding of the greatest magnitude in what that packed.
  mlir::Value findGreatest();

  /// Sets the sums of `rows` rows. The first element of a row of `a` meets the
  /// block's first row. Ranges start at multiples of `columns` and
  /// `kBlockSide`.
  void multiply(const Point &origin, const Rows &a, Index rows, Range along,
                Range depth);

  Rows getSums() const { return {sums, Index(b, 0), stride}; }
  /// The same, from `row` on.
  TensorView viewSums(Index row) const;
  llvm::SmallVector<Microkernel> listMicrokernels() const;

  Index panels;
  Index stride;

private:
  Microkernel getUnpackedMicrokernel() const;
  std::array<mlir::Value, 2> readPair(Index row, Index column);
  void multiplyStrips(const Point &origin, const Rows &a, Index rows,
                      Range along, Range depth);
  void multiplyByColumns(const Point &origin, const Rows &a, Index rows,
                         Range along);

  void pack(const Point &origin, Range block, Range depth, Index offset);

  const Target &target;
  unsigned overKeys;
  Microkernel microkernel;
  /// With few rows, B can be read where it lies: along n, or along k.
  bool mayReadRows;
  bool mayReadColumns;
  mlir::Value hasManyRows;
  mlir::Value takesPairs;
  Index panelSize;
  /// From a sum to that of its unfinished chunk, in `sums`.
  Index toPartial;
  mlir::Value packed;
  mlir::Value sums;
  std::optional<Pairs> pairs;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_BANDPRODUCT_H
