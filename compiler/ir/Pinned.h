// Builds ops that are pinned to a device.

#ifndef TERCET_COMPILER_IR_PINNED_H
#define TERCET_COMPILER_IR_PINNED_H

#include "compiler/ir/Index.h"

namespace tercet {

/// Has the builder pin what it builds, while this exists.
class PinScope {
public:
  PinScope(Builder &b, int64_t device);
  ~PinScope() { b.setLoc(outer); }

private:
  Builder &b;
  mlir::Location outer;
};

/// An elementwise op on tensors of one shape, which `empty` has too.
mlir::Value
mapElements(Builder &b, mlir::Value empty, mlir::ValueRange inputs,
            llvm::function_ref<mlir::Value(mlir::ValueRange)> compute);

} // namespace tercet

#endif // TERCET_COMPILER_IR_PINNED_H
