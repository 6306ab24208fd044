// For a matmul whose A or whose result lies along m, as a channels-first image
// does. Both are transposed in squares, for a band of rows at a time.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H
#define TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H

#include "backends/cpu/codegen/MatmulScope.h"
#include "backends/cpu/codegen/Square.h"

namespace tercet::cpu {

/// In a band. Their rows are whole vectors of any width.
inline constexpr int64_t kStripsToTurn = 8;

bool readsAcrossRows(MatmulScope &operands);
/// Computes one run of k of A's rows into `to`, and spoils up to a vector's
/// worth of the rows and of the columns after them.
void packAcrossRows(MatmulScope &operands, const Point &origin, Range rows,
                    Range run, const TensorView &to);

/// Does what `MatmulScope::finish` does, for a result that lies either way.
class Finisher {
public:
  /// Not for use inside a loop.
  explicit Finisher(MatmulScope &operands);

  bool writesAcrossRows() const { return square.has_value(); }
  /// How many rows past the end of the sums it may read.
  int64_t countSpareRows() const { return square ? operands.lanes : 0; }
  void finish(const Point &origin, Range rows, Range panels,
              const TensorView &sums);

private:
  MatmulScope &operands;
  std::optional<Square> square;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H
