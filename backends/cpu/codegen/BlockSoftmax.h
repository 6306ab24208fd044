#ifndef TERCET_BACKENDS_CPU_CODEGEN_BLOCKSOFTMAX_H
#define TERCET_BACKENDS_CPU_CODEGEN_BLOCKSOFTMAX_H

#include "backends/cpu/codegen/BandProduct.h"
#include "compiler/codegen/PlainSoftmax.h"

namespace tercet::cpu {

/// A band's scores, as the softmax gets them.
struct Scores {
  /// Runs the epilogue on `products`, and gives f32.
  mlir::Value get(const LaneBuilder &lanes, const Point &point,
                  mlir::Value products) const;
  Point getRow(Index row) const {
    return product.at(origin, product.matmul.m, band.begin + row);
  }

  BandProduct &product;
  Point origin;
  Range band;
  /// Null unless the mask is known to have them.
  const KeyTests *keyTests;
};

/// What a softmax over some of a row's keys found: the greatest score, and the
/// sum of the exponentials of the scores less that. Both are f32.
struct RowStatistics {
  /// Each record of these takes `kSize` elements, from `place` of `memref` on.
  static RowStatistics load(Builder &b, mlir::Value memref, Index place);
  void store(Builder &b, mlir::Value memref, Index place) const;
  static constexpr int64_t kSize = 2;

  mlir::Value greatest;
  mlir::Value sum;
};

/// Runs a plain softmax on a block of keys, and for an online one, merges the
/// outputs of the blocks.
///
/// Each block is normalised on its own, and weighted by its share of the sum so
/// far. What has been merged is thus always an average of values, and overflows
/// no sooner than the program's result does.
class BlockSoftmax {
public:
  /// Not for use inside a loop.
  BlockSoftmax(const PlainSoftmax &plain, bool isOnline, BandProduct &output,
               Index height);

  /// Turns the sums of the scores, which are those of `keys`, into shares.
  void normalize(const Scores &scores, Range keys);

  /// The rest is for an online softmax. A record holds one row's output, over
  /// some keys, and then its statistics.
  Index getRecordSize() const { return recordSize; }
  /// Makes records of no keys.
  void clear(const Rows &records, Index rows);
  /// Merges the sums of the output for the block that was last normalised.
  void mergeBlock(const Rows &records, Index rows);
  void mergeRecords(const Rows &records, const Rows &others, Index rows);
  /// A row all of whose keys are masked is NaN, as 0 / 0 is.
  void complete(const Rows &records, Index rows);

private:
  mlir::Value findGreatest(const Scores &scores, Index row, Range keys);
  mlir::Value exponentiate(const TensorView &row, mlir::Value greatest);
  void divide(const TensorView &row, mlir::Value sum);
  void merge(const TensorView &record, const TensorView &part,
             RowStatistics added);

  Builder &b;
  const PlainSoftmax &plain;
  bool isOnline;
  BandProduct &output;
  int64_t lanes;
  Index width;
  Index recordSize;
  /// Of each row, in the block that was last normalised.
  mlir::Value statistics;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_BLOCKSOFTMAX_H
