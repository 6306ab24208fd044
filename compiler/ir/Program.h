// What import produces and every later stage relies on: a module whose entry
// function takes and returns ranked tensors of signless integers and floats.

#ifndef TERCET_COMPILER_IR_PROGRAM_H
#define TERCET_COMPILER_IR_PROGRAM_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/Operation.h"

#include <optional>
#include <string>

namespace tercet {

inline constexpr llvm::StringLiteral kEntryName = "main";

/// On arguments and results of the entry: the name that users know it by.
inline constexpr llvm::StringLiteral kNameAttr = "tercet.name";
/// Likewise: a string for each dimension, empty for one with no name. Dynamic
/// input dimensions with the same name are equal; the runtime checks that.
inline constexpr llvm::StringLiteral kDimsAttr = "tercet.dims";
/// Likewise, a unit attribute: users see the integers as unsigned.
inline constexpr llvm::StringLiteral kUnsignedAttr = "tercet.unsigned";

inline constexpr int64_t kMaxRank = 32;

/// Adds the dialects and interfaces that programs use between import and code
/// generation.
void registerProgramDialects(mlir::DialectRegistry &registry);

/// Says where an op came from, for an error: the text of a name location (ONNX
/// import gives each node one), or a file, line and column.
std::string describeLocation(mlir::Location location);

/// Text that is the same for two ops exactly if they are, but for their
/// locations.
std::string printForComparison(mlir::Operation *op);

/// The bits that one element takes in a buffer: 4, or a power of two of bytes.
/// Four-bit elements are packed in row-major order, low nibble first, and rows
/// are not padded.
int64_t getStorageBits(mlir::Type elementType);

/// The bytes that a buffer of this shape takes, leaving out dynamic sizes, or
/// nothing if they or the count of elements overflow.
std::optional<int64_t> countStaticBytes(llvm::ArrayRef<int64_t> shape,
                                        mlir::Type elementType);

} // namespace tercet

#endif // TERCET_COMPILER_IR_PROGRAM_H
