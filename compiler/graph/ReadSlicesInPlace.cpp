#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_READSLICESINPLACE
#include "compiler/graph/Passes.h.inc"

namespace {

/// The read of an op that only takes the first elements of a tensor, perhaps
/// transposed or broadcast.
tensor::ExtractOp matchPrefix(GenericOp op) {
  if (!op || op.getNumResults() != 1 || op.getNumDpsInputs() != 0 ||
      !isElementwise(op))
    return {};
  auto read = op.getBody()
                  ->getTerminator()
                  ->getOperand(0)
                  .getDefiningOp<tensor::ExtractOp>();
  auto isLoop = [](Value index) {
    return index.getDefiningOp<linalg::IndexOp>() != nullptr;
  };
  auto isPart = [&](Operation &step) {
    return &step == read || isa<linalg::IndexOp>(step);
  };
  return read && read->getParentOp() == op &&
                 llvm::all_of(read.getIndices(), isLoop) &&
                 llvm::all_of(op.getBody()->without_terminator(), isPart)
             ? read
             : tensor::ExtractOp();
}

/// An index that is a bare loop says that the dimension ends where the loop
/// does. So one that goes on further is merged with the next: `i * 64 + j`.
void readInPlace(GenericOp op, OpOperand &operand) {
  auto slice = operand.get().getDefiningOp<GenericOp>();
  tensor::ExtractOp read = matchPrefix(slice);
  AffineMap map = op.getMatchingIndexingMap(&operand);
  // Upstream's verifier takes -1 for the last index of an empty loop.
  if (!read || !map.isProjectedPermutation() ||
      llvm::is_contained(op.getStaticLoopRanges(), 0) ||
      matchPattern(read.getTensor(), m_Constant()))
    return;
  Builder b(slice.getLoc(), op);
  Value source = read.getTensor();
  ArrayRef<int64_t> shape = read.getTensor().getType().getShape();
  SmallVector<AffineExpr> indices;
  SmallVector<ReassociationIndices> groups;
  bool isOpen = false;
  for (auto [dimension, index] : llvm::enumerate(read.getIndices())) {
    auto position = static_cast<int64_t>(dimension);
    auto own =
        static_cast<int64_t>(index.getDefiningOp<linalg::IndexOp>().getDim());
    bool isWhole = getSize(b, source, position).getFoldResult() ==
                       getSize(b, operand.get(), own).getFoldResult() &&
                   shape[position] == op.getShape(&operand)[own];
    if (!isOpen) {
      indices.push_back(map.getResult(own));
      groups.push_back({position});
    } else if (isWhole && shape[position] > 1) {
      indices.back() = indices.back() * shape[position] + map.getResult(own);
      groups.back().push_back(position);
    } else {
      return;
    }
    isOpen = !isWhole;
  }
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[operand.getOperandNumber()] =
      AffineMap::get(op.getNumLoops(), 0, indices, op.getContext());
  // Other operands must still give the size of every loop.
  if (isOpen || !inversePermutation(concatAffineMaps(maps, op.getContext())))
    return;
  if (groups.size() < shape.size())
    source = b.create<tensor::CollapseShapeOp>(source, groups);
  operand.set(source);
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
}

struct ReadSlicesInPlace : impl::ReadSlicesInPlaceBase<ReadSlicesInPlace> {
  void runOnOperation() override {
    getOperation().walk([](GenericOp op) {
      if (std::optional<Contraction> contraction = matchContraction(op))
        for (const Contraction::Factor &factor : contraction->factors)
          if (factor.parameters.empty())
            readInPlace(op, *factor.operand);
    });
  }
};

} // namespace
} // namespace tercet
