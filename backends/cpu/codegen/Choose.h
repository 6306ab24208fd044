// What the CPU back end chooses for a kernel. The paths, and their settings:
//
//   tiles      side     which factor is B, whose columns lie in vectors
//              columns  how many of them a microkernel takes at once
//              layout   given, given-dots, or a weight's panels, words, dots
//              stored, padded   for a weight, as in `Matmul`
//              unit     vectors, or the amx or bf16-dots that could serve
//   attention  score-columns, output-columns   likewise, for its two products
//              unit, width
//              softmax  written, or for a plain one: rows or online
//              skips    1 to leave out keys that a mask hides
//              splits   1 to let threads share the keys of few queries
//   rows, loops, squares, scatter
//              width    the lanes of a vector
//   in-order

#ifndef TERCET_BACKENDS_CPU_CODEGEN_CHOOSE_H
#define TERCET_BACKENDS_CPU_CODEGEN_CHOOSE_H

#include "backends/cpu/codegen/Target.h"
#include "compiler/Options.h"
#include "compiler/codegen/Configuration.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet::cpu {

Configuration choose(const TypedKernel &kernel, const Target &target,
                     const CompileOptions &options);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_CHOOSE_H
