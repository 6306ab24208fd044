#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FUSEDEQUANTIZATION
#include "compiler/graph/Passes.h.inc"

namespace {

/// Tensors that one element may be traced through.
constexpr int kMaxSteps = 64;

using Indices = SmallVector<AffineExpr>;

/// How an element of a tensor is come by: read from memory, or computed from
/// the elements of other tensors.
struct Recipe {
  bool isRead() const { return !op; }

  Value tensor;
  /// In the loops of the op that wants the element.
  Indices indices;
  GenericOp op;
  std::vector<Recipe> inputs;
  /// What is read for each element, leaving out what many of them share.
  int64_t bits = 0;
  /// All of that is constant.
  bool isWeight = false;
};

ShapedType typeOf(Value tensor) { return cast<ShapedType>(tensor.getType()); }

/// A loop is a whole dimension of the tensor, and not only an index into it.
bool isBare(AffineExpr index) { return isa<AffineDimExpr>(index); }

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

bool isWeight(Value tensor) {
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return matchPattern(tensor, m_Constant());
}

/// Finds the recipes that read the least memory.
class Tracer {
public:
  explicit Tracer(unsigned loops) : loops(loops) {}

  Recipe trace(Value tensor, ArrayRef<AffineExpr> indices) {
    Recipe read{tensor,
                Indices(indices),
                {},
                {},
                getStorageBits(getElementTypeOrSelf(tensor)),
                isWeight(tensor)};
    Operation *op = tensor.getDefiningOp();
    std::optional<Recipe> computed;
    if (++steps > kMaxSteps)
      return read;
    if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
      if (std::optional<Indices> source = traceReshape(op, indices, loops))
        computed = trace(op->getOperand(0), *source);
    } else if (isa_and_present<tensor::CastOp>(op)) {
      computed = trace(op->getOperand(0), indices);
    } else if (auto generic = dyn_cast_if_present<GenericOp>(op);
               isPlainArithmetic(generic)) {
      computed = compute(generic, indices);
    }
    return computed && !computed->isRead() &&
                   (computed->bits < read.bits || isScaling(*computed, read))
               ? *computed
               : read;
  }

private:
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

  std::optional<Recipe> compute(GenericOp op, ArrayRef<AffineExpr> indices) {
    Recipe recipe{op.getResult(0), Indices(indices), op, {}, 0, true};
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      Indices traced;
      for (AffineExpr index : map.getResults()) {
        traced.push_back(index.replaceDims(indices));
        if (isBare(traced.back()) && !isBare(index))
          return std::nullopt;
      }
      recipe.inputs.push_back(trace(input->get(), traced));
      if (map.isPermutation() && recipe.inputs.back().bits > 0) {
        recipe.bits += recipe.inputs.back().bits;
        recipe.isWeight &= recipe.inputs.back().isWeight;
      }
    }
    return recipe;
  }

  unsigned loops;
  int steps = 0;
};

/// Builds the arithmetic of `recipe`; `read` gives what it reads.
Value build(OpBuilder &b, const Recipe &recipe,
            function_ref<Value(const Recipe &)> read) {
  if (recipe.isRead())
    return read(recipe);
  Block *body = GenericOp(recipe.op).getBody();
  IRMapping mapping;
  for (auto [input, argument] : llvm::zip(recipe.inputs, body->getArguments()))
    mapping.map(argument, build(b, input, read));
  for (Operation &step : body->without_terminator())
    b.clone(step, mapping);
  return mapping.lookupOrDefault(body->getTerminator()->getOperand(0));
}

/// Views dimensions that are indexed as `i floordiv n, i mod n` as one.
std::pair<Value, Indices> mergeDims(OpBuilder &b, const Recipe &read) {
  SmallVector<ReassociationIndices> groups;
  Indices merged;
  for (auto [dimension, index, size] :
       llvm::enumerate(read.indices, typeOf(read.tensor).getShape())) {
    auto remainder = dyn_cast<AffineBinaryOpExpr>(index);
    if (remainder && !merged.empty() && size > 1 &&
        index == remainder.getLHS() % size &&
        merged.back() == remainder.getLHS().floorDiv(size)) {
      merged.back() = remainder.getLHS();
      groups.back().push_back(static_cast<int64_t>(dimension));
      continue;
    }
    merged.push_back(index);
    groups.push_back({static_cast<int64_t>(dimension)});
  }
  if (merged.size() == read.indices.size())
    return {read.tensor, merged};
  return {b.create<tensor::CollapseShapeOp>(read.tensor.getLoc(), read.tensor,
                                            groups),
          merged};
}

/// Gives the contraction that computes one of its inputs for itself, or else
/// `op`.
GenericOp fuseInput(GenericOp op, unsigned position) {
  unsigned loops = op.getNumLoops();
  OpOperand *operand = op.getDpsInputOperand(position);
  Recipe recipe = Tracer(loops).trace(
      operand->get(), op.getMatchingIndexingMap(operand).getResults());
  if (recipe.isRead())
    return op;

  OpBuilder outside(op);
  auto fused = cast<GenericOp>(outside.clone(*op));
  outside.setInsertionPoint(fused);
  Block *body = fused.getBody();
  auto inside = OpBuilder::atBlockBegin(body);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Value element = build(inside, recipe, [&](const Recipe &read) {
    auto [tensor, indices] = mergeDims(outside, read);
    int64_t last = fused.getNumDpsInputs();
    maps.insert(maps.begin() + last,
                AffineMap::get(loops, 0, indices, op.getContext()));
    fused.getInputsMutable().append(tensor);
    return body->insertArgument(last, getElementTypeOrSelf(tensor),
                                tensor.getLoc());
  });
  body->getArgument(position).replaceAllUsesWith(element);
  body->eraseArgument(position);
  fused.getInputsMutable().erase(position);
  maps.erase(maps.begin() + position);
  fused.setIndexingMapsAttr(outside.getAffineMapArrayAttr(maps));

  if (!fused.getShapesToLoopsMap() || !matchContraction(fused)) {
    fused.erase();
    return op;
  }
  op->replaceAllUsesWith(fused);
  op.erase();
  return fused;
}

/// A gather or a slice then decodes only the elements that it takes.
void fuseIntoExtract(tensor::ExtractOp op) {
  unsigned rank = op.getIndices().size();
  OpBuilder b(op);
  Recipe recipe = Tracer(rank).trace(
      op.getTensor(), b.getMultiDimIdentityMap(rank).getResults());
  if (recipe.isRead() || recipe.bits == 0)
    return;
  op.replaceAllUsesWith(build(b, recipe, [&](const Recipe &read) {
    return b.create<tensor::ExtractOp>(
        op.getLoc(), read.tensor,
        llvm::map_to_vector(read.indices, [&](AffineExpr index) {
          return affine::expandAffineExpr(b, op.getLoc(), index,
                                          op.getIndices(), {});
        }));
  }));
  op.erase();
}

struct FuseDequantization : impl::FuseDequantizationBase<FuseDequantization> {
  void runOnOperation() override {
    SmallVector<Operation *> readers;
    getOperation().walk([&](Operation *op) {
      if (isa<GenericOp, tensor::ExtractOp>(op))
        readers.push_back(op);
    });
    for (Operation *reader : readers) {
      if (auto extract = dyn_cast<tensor::ExtractOp>(reader))
        fuseIntoExtract(extract);
      else if (auto op = cast<GenericOp>(reader); matchContraction(op))
        for (unsigned position = op.getNumDpsInputs(); position-- > 0;)
          op = fuseInput(op, position);
    }
  }
};

} // namespace
} // namespace tercet
