// The table of operators. Each family has a file, and adds its own entries.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_LOWERINGS_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_LOWERINGS_H

#include "compiler/frontend/onnx/ops/Node.h"

namespace tercet::frontend {

/// Emits the node's IR and yields its outputs, or emits an error.
using Lowering = std::function<mlir::LogicalResult(Builder &, Node &)>;

/// Keyed by operator, after "domain." for one outside ONNX's own domain.
using LoweringTable = llvm::StringMap<Lowering>;

/// Those of each operator's newest version.
const LoweringTable &getLowerings();

/// The lowering of the operator as it is in that opset, or null.
Lowering findLowering(llvm::StringRef name, int opset);

using Attributes = llvm::ArrayRef<std::pair<llvm::StringRef, AttributeValue>>;

/// An attribute that no model can give. With it, a recurrent layer rounds its
/// input, and each step's state, as DynamicQuantizeLinear does.
constexpr llvm::StringLiteral kRoundsActivations = "rounds_activations";

/// The first output of another operator, as a part of a lowering.
mlir::FailureOr<Tensor> lowerAs(Builder &builder, llvm::StringRef name,
                                llvm::ArrayRef<Tensor> inputs,
                                Attributes attributes = {});
/// Likewise, for inputs that it cannot refuse.
Tensor lowerUnchecked(Builder &builder, llvm::StringRef name,
                      llvm::ArrayRef<Tensor> inputs,
                      Attributes attributes = {});

/// An If of one result. Only the branch that is taken is
/// built, if the condition is known.
Tensor chooseIf(Builder &builder, const Expr &condition,
                const std::function<Tensor()> &whenTrue,
                const std::function<Tensor()> &whenFalse);

/// MatMul, with sums that are still in the wide type.
mlir::FailureOr<Tensor> multiplyMatrices(Builder &builder, const Tensor &a,
                                         const Tensor &b);
/// Scan as opset 8 has it, for each of a batch of sequences.
mlir::LogicalResult lowerBatchedScan(Builder &builder, Node &node);

/// Of a sequence, and the iterations of a loop that carries one.
inline constexpr int64_t kMostMembers = 4096;

class Generation;
/// GroupQueryAttention for a batch of one row that has all of `generation`'s
/// tokens. Of the past, only the type counts.
mlir::LogicalResult lowerPagedAttention(Builder &builder, Node &node,
                                        Generation &generation);

void addActivations(LoweringTable &table);
void addAttention(LoweringTable &table);
void addBinaryOps(LoweringTable &table);
void addContractions(LoweringTable &table);
void addControlFlow(LoweringTable &table);
void addConvolutions(LoweringTable &table);
void addDefinitions(LoweringTable &table);
void addDetection(LoweringTable &table);
void addDeterminant(LoweringTable &table);
void addFlexAttention(LoweringTable &table);
void addFourierTransforms(LoweringTable &table);
void addGatherBlockQuantized(LoweringTable &table);
void addGathers(LoweringTable &table);
void addGenerators(LoweringTable &table);
void addGridSample(LoweringTable &table);
void addGroupQueryAttention(LoweringTable &table);
void addIntegerProducts(LoweringTable &table);
void addIterations(LoweringTable &table);
void addMatMulNBits(LoweringTable &table);
void addMelWeights(LoweringTable &table);
void addMixtureOfExperts(LoweringTable &table);
void addMultiHeadAttention(LoweringTable &table);
void addNormalizations(LoweringTable &table);
void addPadding(LoweringTable &table);
void addPatches(LoweringTable &table);
void addPools(LoweringTable &table);
void addQuantization(LoweringTable &table);
void addRandomOps(LoweringTable &table);
void addRearrangements(LoweringTable &table);
void addRecurrences(LoweringTable &table);
void addReductions(LoweringTable &table);
void addReshapes(LoweringTable &table);
void addResize(LoweringTable &table);
void addRotaryEmbedding(LoweringTable &table);
void addScans(LoweringTable &table);
void addScatters(LoweringTable &table);
void addSelections(LoweringTable &table);
void addSequences(LoweringTable &table);
void addSlices(LoweringTable &table);
void addUnaryOps(LoweringTable &table);
/// After the operators that these stand for.
void addVendorFusions(LoweringTable &table);
void addVendorQuantized(LoweringTable &table);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_LOWERINGS_H
