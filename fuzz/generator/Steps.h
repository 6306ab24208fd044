// What a record can add to a program. Each step gives its result.

#ifndef TERCET_FUZZ_GENERATOR_STEPS_H
#define TERCET_FUZZ_GENERATOR_STEPS_H

#include "fuzz/generator/Draft.h"

namespace tercet::fuzz {

// These keep the type and the shape of `x`, so a loop can carry it.
Node addUnary(Draft &draft, Node x);
Node addBinary(Draft &draft, Node x);
Node addFormula(Draft &draft, Node x);
Node addNormalization(Draft &draft, Node x);
/// Along the last dimension, of at least one. It is never exact.
Node addSoftmax(Draft &draft, Node x);
Node addSliceUpdate(Draft &draft, Node x);
Node addScatter(Draft &draft, Node x);
/// With an index for each element, as exporters spell the scatter of rows.
Node addRowScatter(Draft &draft, Node x);
/// Reads one element on the host, and writes it back or combines all with it.
Node addElementUpdate(Draft &draft, Node x);
/// Reads `x` at indices that are computed from those of the result.
Node addGenerate(Draft &draft, Node x);
/// Several points of its loops write the same element, so their order matters.
Node addOverlap(Draft &draft, Node x);
/// A step while one size is not known to the type.
Node addShapeCast(Draft &draft, Node x);
/// Updates `x`, and then reads it as it was, or an input that may be its alias.
Node addReadAfterUpdate(Draft &draft, Node x);
/// Into a new tensor like `x`, whose dynamic sizes have a huge bound.
Node addBoundedScatter(Draft &draft, Node x);
Node addLoop(Draft &draft, Node x);
Node addBranch(Draft &draft, Node x);

Node addCast(Draft &draft, Node x);
Node addReduction(Draft &draft, Node x);
/// Or another reduction with two results.
Node addArgMax(Draft &draft, Node x);
/// Passes its sizes through a tensor.
Node addShape(Draft &draft, Node x);
Node addBroadcast(Draft &draft, Node x);
Node addTranspose(Draft &draft, Node x);
Node addReshape(Draft &draft, Node x);
Node addSlice(Draft &draft, Node x);
Node addPad(Draft &draft, Node x);
Node addConcat(Draft &draft, Node x);
Node addGather(Draft &draft, Node x);
Node addMatmul(Draft &draft, Node x);
Node addScaledMatmul(Draft &draft, Node x);
Node addConvolution(Draft &draft, Node x);
Node addPool(Draft &draft, Node x);
/// These make operands of their own.
Node addLayer(Draft &draft, Node);
Node addProjections(Draft &draft, Node);
Node addAttention(Draft &draft, Node);
Node addEmbedding(Draft &draft, Node);
Node addExperts(Draft &draft, Node);
Node addTiedEmbedding(Draft &draft, Node);

/// Makes the step that the next record chooses. Given `carried`, it is one that
/// keeps that tensor's type and shape. Nothing if the records have run out.
std::optional<Node> addStep(Draft &draft,
                            const std::optional<Node> &carried = std::nullopt);

// What several steps use.

Node transpose(Draft &draft, const Node &x, llvm::ArrayRef<int64_t> order);
Node pad(Draft &draft, const Node &x, llvm::ArrayRef<int64_t> low,
         llvm::ArrayRef<int64_t> high, mlir::TypedAttr padding);
/// The groups of a reshape that joins dimension `first` of `rank` to the next.
llvm::SmallVector<mlir::ReassociationIndices> pairUp(int64_t rank,
                                                     int64_t first);
/// A tensor whose rows along `axis` are gathered from the pages of a new input.
Node addPages(Draft &draft, mlir::Type element, const Dims &dims, int64_t axis);
/// A filler of bytes, which a CPU then stores in 6 bits.
uint64_t drawSixBits(Random &random, size_t, int64_t);
/// Hides some keys of scores in f32, whose dimensions are head, query and key.
Node addMask(Draft &draft, const Node &scores);

mlir::Type getSumType(Draft &draft, mlir::Type element);
Node createSums(Draft &draft, mlir::Type sum, const Dims &dims);
Node addProducts(Draft &draft, llvm::ArrayRef<Operand> factors,
                 const Operand &sums, int64_t loops);

mlir::Type chooseQuantizedType(Draft &draft, bool isInteger);
/// The elements of `x`, less their zero points and times their scales. A block
/// size of 0 takes the whole dimension.
Node dequantize(Draft &draft, const Node &x, llvm::ArrayRef<int64_t> blockSizes,
                mlir::Type sum);

/// A new tensor of any quantised type, dequantised in any blocks.
Node dequantizeAnyhow(Draft &draft, mlir::Type sum, const Dims &dims,
                      bool prefersIntegers);

/// The op `name`, whose result has the type of its first operand.
mlir::Value apply(Draft &draft, llvm::StringRef name,
                  mlir::ValueRange operands);
/// Defined for every value.
mlir::Value convert(Draft &draft, mlir::Value x, mlir::Type to,
                    bool isSigned = true);
Node convert(Draft &draft, const Node &x, mlir::Type to);
/// Any function of two scalars of one type.
mlir::Value combine(Draft &draft, mlir::Value x, mlir::Value y);

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_STEPS_H
