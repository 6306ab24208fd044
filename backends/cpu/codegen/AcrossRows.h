// For a matmul whose A or whose result lies along m, as a channels-first image
// does. Both are transposed in squares, for a band of rows at a time.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H
#define TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H

#include "backends/cpu/codegen/MatmulScope.h"
#include "backends/cpu/codegen/Square.h"

namespace tercet::cpu {

bool readsAcrossRows(MatmulScope &operands);
/// Computes one run of k of A's rows into `to`, and spoils up to a vector's
/// worth of the rows and of the columns after them.
void packAcrossRows(MatmulScope &operands, const Point &origin, Range rows,
                    Range run, const TensorView &to);

bool writesAcrossRows(MatmulScope &operands);
/// As `MatmulScope::finish`, but reads a vector's worth of rows past the end.
void finishAcrossRows(MatmulScope &operands, Square &square,
                      const Point &origin, Range rows, Range panels,
                      const TensorView &sums);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ACROSSROWS_H
