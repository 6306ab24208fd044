#ifndef TERCET_COMPILER_CODEGEN_GPU_ATTENTIONROWS_H
#define TERCET_COMPILER_CODEGEN_GPU_ATTENTIONROWS_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::gpu {

/// Attention as matrices that each have their own keys and values. The rows of
/// one are its queries, times the heads that share those.
class AttentionRows {
public:
  AttentionRows(Launcher &launcher, const Attention &attention);

  Index countMatrices() const { return count(apart); }
  Index countRows() const { return count(sharing); }
  /// The product of those of its sizes that are static.
  int64_t countKnownRows() const;

  /// A row's indices in the scores. Rows past the last repeat it.
  Point locate(Index matrix, Index row) const;
  /// The same row as a point of the loops of `first` or of `second`.
  Point getPoint(const Matmul &product, Index matrix, Index row) const;

  /// At a point of `first`: runs the epilogue on the sum of a query's products
  /// with a key, and gives f32.
  mlir::Value getScore(const Point &point, mlir::Value sum) const;

  /// The scores and the output, as `describe` gives them.
  Matmul first, second;

private:
  Index count(llvm::ArrayRef<unsigned> positions) const {
    return product(first.shape.b, pick(sizes, positions));
  }

  const Attention &attention;
  /// Of the dimensions that pick a row, and positions among those.
  llvm::SmallVector<Index> sizes;
  llvm::SmallVector<unsigned> sharing, apart;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_ATTENTIONROWS_H
