#ifndef TERCET_COMPILER_CODEGEN_GPU_FACTORREADER_H
#define TERCET_COMPILER_CODEGEN_GPU_FACTORREADER_H

#include "compiler/codegen/gpu/Matmul.h"
#include "compiler/codegen/gpu/Widening.h"

namespace tercet::gpu {

/// Reads one side of a matmul in runs, along k or across lines, with accesses
/// as wide as the sizes allow. It is made on the host, and reads in a body.
class FactorReader {
public:
  using Pack = llvm::function_ref<Values(mlir::ValueRange run)>;

  FactorReader(Launcher &launcher, Matmul &matmul, int side, int64_t run,
               bool isAlongK);

  /// Whether that is the better direction for a side's runs.
  static bool liesAlongK(const Matmul &matmul, int side);

  /// The scalars that `value` of the contraction's body has in the run from
  /// `line` and `k`, which starts at a multiple of its length. Those outside
  /// the matrix are zeros.
  Values read(mlir::Value value, const Point &origin, Index line, Index k);
  /// Likewise, but gives what `pack` makes of them, which has `types`.
  Values read(mlir::Value value, const Point &origin, Index line, Index k,
              mlir::TypeRange types, Pack pack);

  const int64_t run;
  const bool isAlongK;
  /// Of the whole matrix.
  const Index lines, depth;

private:
  Values evaluate(mlir::Value value, const Point &origin, Index line, Index k,
                  int64_t width);

  Builder &b;
  Matmul &matmul;
  Matmul::Factor factor;
  Widening widening;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_FACTORREADER_H
