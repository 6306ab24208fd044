// The table of ops. Each family has a file, and adds its own entries.

#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_LOWERINGS_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_LOWERINGS_H

#include "compiler/frontend/stablehlo/Instruction.h"

#include "llvm/ADT/StringMap.h"

namespace tercet::frontend::stablehlo {

struct Lowering {
  static constexpr int kAny = -1;

  /// Emits the op's IR and yields its results, or emits an error.
  std::function<mlir::LogicalResult(Instruction &)> lower;
  int operands = 1, results = 1;
  /// The operands from this one on are sizes.
  unsigned firstSize = UINT_MAX;
};
/// Keyed by the op's name without "stablehlo.", or by "@" and a custom call's.
using LoweringTable = llvm::StringMap<Lowering>;

void addContractions(LoweringTable &table);
void addControlFlow(LoweringTable &table);
void addCustomCalls(LoweringTable &table);
void addElementwise(LoweringTable &table);
void addExpectations(LoweringTable &table);
void addIndexing(LoweringTable &table);
void addMovements(LoweringTable &table);
void addRandom(LoweringTable &table);
void addReductions(LoweringTable &table);
void addSolvers(LoweringTable &table);
void addSorts(LoweringTable &table);

/// The op's key in the table.
std::string getKey(mlir::Operation *op);
/// Null if there is none.
const Lowering *findLowering(mlir::Operation *op);

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_LOWERINGS_H
