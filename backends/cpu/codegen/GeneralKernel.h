#ifndef TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet::cpu {

// These build a task with vectors of `width` lanes.

/// Says whether it may take several rows together, which `takesGroups` allows.
bool emitRowsKernel(Task &task, const Fusion &rows, int64_t width,
                    bool takesGroups);
/// For any stage that writes each element once.
void emitLoopsKernel(Task &task, Stage stage, int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
