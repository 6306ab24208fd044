#include "compiler/graph/Recipe.h"

#include "compiler/ir/Constants.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// Tensors that one element may be traced through.
constexpr int kMaxSteps = 64;

using Indices = SmallVector<AffineExpr>;

ShapedType typeOf(Value tensor) { return cast<ShapedType>(tensor.getType()); }

/// Where the element of a reshape is in its source. All but the first size of
/// each group must be static.
std::optional<Indices> traceReshape(Operation *op, ArrayRef<AffineExpr> indices,
                                    unsigned loops) {
  MLIRContext *context = op->getContext();
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
  ShapedType fine = typeOf(collapse ? op->getOperand(0) : op->getResult(0));
  Indices traced(collapse ? fine.getRank() : 0,
                 getAffineConstantExpr(0, context));
  for (auto [coarse, group] : llvm::enumerate(
           collapse
               ? collapse.getReassociationIndices()
               : cast<tensor::ExpandShapeOp>(op).getReassociationIndices())) {
    ArrayRef<int64_t> sizes = fine.getShape().slice(group[0], group.size());
    // The first dimension that counts may be dynamic.
    size_t first = sizes.take_while([](int64_t n) { return n == 1; }).size();
    if (first < sizes.size() &&
        llvm::any_of(
            sizes.drop_front(first + 1), [](int64_t n) { return n <= 0; }))
      return std::nullopt;
    if (collapse) {
      AffineExpr rest = indices[coarse];
      for (size_t i = sizes.size() - 1; i > first; --i) {
        traced[group[i]] = rest % sizes[i];
        rest = rest.floorDiv(sizes[i]);
      }
      if (first < sizes.size())
        traced[group[first]] = rest;
      continue;
    }
    AffineExpr flat = getAffineConstantExpr(0, context);
    for (size_t i = first; i < sizes.size(); ++i)
      flat = flat * (i > first ? sizes[i] : 0) + indices[group[i]];
    traced.push_back(simplifyAffineExpr(flat, loops, 0));
  }
  return traced;
}

bool isPlainArithmetic(GenericOp op) {
  return op && op.getNumResults() == 1 && isElementwise(op) &&
         op.getIndexingMapsArray().back().isIdentity() &&
         op.getRegionOutputArgs().front().use_empty() &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &step) {
           return isa<arith::ArithDialect>(step.getDialect());
         });
}

/// An index that a slice computes from constants and from its own `indices`.
AffineExpr traceIndex(Value index, ArrayRef<AffineExpr> indices,
                      int depth = 4) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return getAffineConstantExpr(*constant, index.getContext());
  Operation *op = index.getDefiningOp();
  if (auto own = dyn_cast_if_present<linalg::IndexOp>(op))
    return indices[own.getDim()];
  if (depth == 0 || !isa_and_present<arith::AddIOp, arith::MulIOp>(op))
    return {};
  AffineExpr left = traceIndex(op->getOperand(0), indices, depth - 1);
  AffineExpr right = traceIndex(op->getOperand(1), indices, depth - 1);
  if (!left || !right)
    return {};
  if (isa<arith::AddIOp>(op))
    return left + right;
  return isa<AffineConstantExpr>(right) ? left * right : AffineExpr();
}

class Tracer {
public:
  explicit Tracer(unsigned loops) : loops(loops) {}

  /// `read` has its tensor, its indices and the flags that they imply.
  Recipe trace(Recipe read) {
    read.bits = getStorageBits(getElementTypeOrSelf(read.tensor));
    read.isWeight = static_cast<bool>(findWeight(read.tensor));
    std::optional<Recipe> computed;
    if (++steps <= kMaxSteps)
      computed = traceSource(read);
    return computed && !computed->isRead() &&
                   (computed->bits < read.bits || isScaling(*computed, read))
               ? *computed
               : read;
  }

private:
  std::optional<Recipe> traceSource(Recipe read) {
    Operation *op = read.tensor.getDefiningOp();
    auto generic = dyn_cast_if_present<GenericOp>(op);
    if (generic && isPlainArithmetic(generic))
      return compute(generic, read);
    if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
      std::optional<Indices> source = traceReshape(op, read.indices, loops);
      if (!source)
        return std::nullopt;
      read.indices = *source;
    } else if (generic && generic.getNumResults() == 1 &&
               isElementwise(generic)) {
      op = traceSlice(generic, read.indices);
      if (!op)
        return std::nullopt;
      read.isPartial = true;
    } else if (!isa_and_present<tensor::CastOp>(op)) {
      return std::nullopt;
    }
    read.tensor = op->getOperand(0);
    return trace(read);
  }

  /// Whether it scales a weight, or blocks, of elements as wide as the result.
  /// Other work on activations is better done once, where they are made.
  bool isScaling(const Recipe &computed, const Recipe &read) const {
    if (computed.bits != read.bits)
      return false;
    // A weight that is only moved is left for constant folding.
    if (computed.isWeight)
      return !isCopy(computed.op) || !computed.inputs.front().isRead();
    return hasRead(computed, [&](const Recipe &input) {
      return llvm::any_of(input.indices, [&](AffineExpr index) {
        return !getCoefficients(index, loops);
      });
    });
  }

  static bool hasRead(const Recipe &recipe,
                      function_ref<bool(const Recipe &)> isWanted) {
    return recipe.isRead() ? isWanted(recipe)
                           : llvm::any_of(recipe.inputs, [&](const Recipe &in) {
                               return hasRead(in, isWanted);
                             });
  }

  Recipe compute(GenericOp op, const Recipe &result) {
    Recipe recipe = result;
    recipe.op = op;
    recipe.bits = 0;
    recipe.isWeight = true;
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      Recipe read{input->get(),
                  {},
                  result.isUnshared && map.isPermutation(),
                  result.isPartial};
      for (AffineExpr index : map.getResults()) {
        read.indices.push_back(index.replaceDims(result.indices));
        // Only a bare index says that its dimension ends where the loop does.
        read.isPartial |= !isa<AffineDimExpr, AffineConstantExpr>(index) &&
                          (index.getKind() != AffineExprKind::FloorDiv ||
                           isa<AffineDimExpr>(read.indices.back()));
      }
      read = trace(read);
      if (map.isPermutation() && read.bits > 0) {
        recipe.bits += read.bits;
        recipe.isWeight &= read.isWeight;
      }
      recipe.inputs.push_back(std::move(read));
    }
    return recipe;
  }

  unsigned loops;
  int steps = 0;
};

} // namespace

tensor::ExtractOp traceSlice(GenericOp op, SmallVector<AffineExpr> &indices) {
  auto read = op.getBody()
                  ->getTerminator()
                  ->getOperand(0)
                  .getDefiningOp<tensor::ExtractOp>();
  if (!read || read->getParentOp() != op ||
      !op.getIndexingMapsArray().back().isIdentity())
    return {};
  indices = llvm::map_to_vector(read.getIndices(), [&](Value index) {
    return traceIndex(index, indices);
  });
  return llvm::is_contained(indices, AffineExpr()) ? tensor::ExtractOp() : read;
}

ElementsAttr findWeight(Value tensor) {
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  ElementsAttr weight;
  return matchPattern(tensor, m_Constant(&weight)) && hasContents(weight)
             ? weight
             : ElementsAttr();
}

Recipe Recipe::find(Value tensor) {
  auto all = AffineMap::getMultiDimIdentityMap(typeOf(tensor).getRank(),
                                               tensor.getContext());
  return Tracer(all.getNumDims()).trace({tensor, Indices(all.getResults())});
}

Value Recipe::build(OpBuilder &b,
                    function_ref<Value(const Recipe &)> read) const {
  if (isRead())
    return read(*this);
  Block *body = GenericOp(op).getBody();
  IRMapping mapping;
  for (auto [input, argument] : llvm::zip(inputs, body->getArguments()))
    mapping.map(argument, input.build(b, read));
  for (Operation &step : body->without_terminator())
    b.clone(step, mapping);
  return mapping.lookupOrDefault(body->getTerminator()->getOperand(0));
}

} // namespace tercet
