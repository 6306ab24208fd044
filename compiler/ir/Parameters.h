// A parameter is a large constant of the model: a weight. Most that import
// gives lie in the model's own files, mapped. Those that import unpacks, or
// that the compiler derives, are lazy: the IR has only a name and a type, and
// the bytes are made when something asks for them, and dropped again. So
// however large the model is, memory holds only the parameter that is being
// written, and its sources.

#ifndef TERCET_COMPILER_IR_PARAMETERS_H
#define TERCET_COMPILER_IR_PARAMETERS_H

#include "mlir/IR/BuiltinAttributes.h"

#include <functional>
#include <memory>
#include <span>

namespace tercet {

/// A tensor as a buffer holds it, and whatever keeps that memory alive.
struct Bytes {
  static Bytes own(std::vector<char> bytes);

  std::span<const char> data;
  std::shared_ptr<const void> owner;
};

/// A constant whose bytes `compute` gives, each time that they are needed. Its
/// name starts with `name`.
mlir::ElementsAttr createLazyParameter(mlir::ShapedType type,
                                       const llvm::Twine &name,
                                       std::function<Bytes()> compute);

/// Likewise, but one that was created for the same `key` is given again.
mlir::ElementsAttr getLazyParameter(mlir::Attribute key, mlir::ShapedType type,
                                    const llvm::Twine &name,
                                    std::function<Bytes()> compute);

bool isLazy(mlir::ElementsAttr constant);

/// The bytes of a lazy parameter. With `keeps`, they stay until another's are
/// kept, for several views of one source that are wanted in turn.
Bytes computeLazy(mlir::ElementsAttr constant, bool keeps = false);

} // namespace tercet

#endif // TERCET_COMPILER_IR_PARAMETERS_H
