// A thin matmul of small integers multiplies four at once. The wide side is
// read as whole words, and its elements are never taken apart one by one.

#ifndef TERCET_COMPILER_CODEGEN_GPU_THINDOTS_H
#define TERCET_COMPILER_CODEGEN_GPU_THINDOTS_H

#include "compiler/codegen/gpu/FactorReader.h"
#include "compiler/ir/Quantization.h"

namespace tercet::gpu {

class ThinDots {
public:
  /// The k of a run, or 0 if the factors are not of that kind. All of a run has
  /// one scale and one zero point on each side.
  static int64_t chooseDepth(const Launcher &launcher, const Matmul &matmul,
                             int thin);

  ThinDots(Launcher &launcher, Matmul &matmul, int thin);

  /// The sums of unscaled products in the run from `k`, as `i32` in [row]
  /// [column]. Lines past the end give any number.
  Values multiply(const Point &origin, Index firstRow, int64_t rows,
                  Index firstColumn, int64_t columns, Index k);
  /// The scale of a line of a side for that run. Null if the side has none.
  mlir::Value getScale(int side, const Point &origin, Index line, Index k);

private:
  Point locate(int side, const Point &origin, Index line, Index k) const;
  Values readRow(const Point &origin, Index row, Index k);
  Values readColumn(const Point &point);

  Launcher &launcher;
  Builder &b;
  Matmul &matmul;
  int thin;
  int64_t depth, bits;
  QuantizedIntegers wide;
  Scaled row;
  FactorReader rowReader;
  TensorView wideWords;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_THINDOTS_H
