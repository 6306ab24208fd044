#ifndef TERCET_BACKENDS_CPU_CODEGEN_PAIRS_H
#define TERCET_BACKENDS_CPU_CODEGEN_PAIRS_H

#include "backends/cpu/codegen/Amx.h"
#include "backends/cpu/codegen/MatmulScope.h"
#include "compiler/codegen/Bits.h"

namespace tercet::cpu {

/// Both factors of a block of a matmul, packed so that a word holds two bf16
/// that follow each other along k, and their products on AMX or AVX512-BF16.
///
/// Those units take subnormal numbers for zero, and give none. Packing
/// therefore notes the least exponent of each row of A and of each `kBlockSide`
/// columns of B. Where those could make a subnormal sum, that square of the
/// result is multiplied in f32 instead. Squares lie where they do at any thread
/// count.
class Pairs {
public:
  /// Gives rows `k` and `k + 1` of `kTileSide` columns of B, in f32. `k` is
  /// even. A row past the end may be anything.
  using ReadPair =
      llvm::function_ref<std::array<mlir::Value, 2>(Index k, Index column)>;

  /// How many bf16 make an element of B: one, or two that add up to it. Nothing
  /// if two are too few, or if one is for A.
  static std::optional<int64_t> countTerms(const Matmul &matmul, bool mayRound);
  /// Whether the sizes suit the matmul's unit, if it has one.
  static mlir::Value areWorthwhile(MatmulScope &operands);

  /// With room for so much of A and of B. Not for use inside a loop.
  Pairs(MatmulScope &operands, const Target &target, Index rows, Index depthOfA,
        Index columns, Index depthOfB);

  /// From a vector of f32.
  void packRow(Index row, const TensorView &from);
  /// The first `columns` by `depth` of B. If it `continues`, the sums that it
  /// goes into hold products of the B that was packed before.
  void packColumns(Index columns, Index depth, mlir::Value continues,
                   ReadPair read);
  /// Sets whole squares of `c`, which has the first `rows` rows and `columns`.
  void clear(const WordMatrix &c, Index rows, Index columns);
  /// Adds to those squares the products of `depth` of B with as much of A, from
  /// `firstOfA` on. All ranges start at multiples of `kBlockSide`, and end at
  /// one or where B does.
  void multiply(const WordMatrix &c, Index rows, Range columns, Index firstOfA,
                Range depth, ReadPair read);

private:
  /// Where the words of a square's operands are.
  struct Square {
    WordMatrix a;
    WordMatrix c;
    Index column;
  };

  WordMatrix getGroup(int64_t term, Index column, Index k) const;
  Bits toUpperHalf(mlir::Value floats, bool rounds);
  void multiplyOnUnit(const Square &square, Range depth);
  void multiplyInF32(const Square &square, Range depth, Index lastGroup,
                     ReadPair read);
  /// Runs `step` for each word of `depth`, on the sums of `rows` rows at a
  /// time.
  void forWords(
      const Square &square, Range depth, int64_t rows,
      llvm::function_ref<Values(Values column, Index k, Values sums)> step);

  Builder &b;
  Matmul::Unit unit;
  bool isEmulated;
  int64_t terms;
  bool roundsA;
  bool roundsB;
  Index rowWords;
  Index groupWords;
  Index termWords;
  mlir::Value packedA;
  mlir::Value packedB;
  /// Of the lowest bit that any element may have set, as in `findQuantum`.
  mlir::Value rowQuanta;
  mlir::Value columnQuanta;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_PAIRS_H
