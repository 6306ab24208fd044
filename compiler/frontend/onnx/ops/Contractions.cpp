// Matrix products, each as one generic over its operands' own dimensions.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Sums the product of the inputs, in the wide type.
Tensor contract(Builder &builder, ArrayRef<Expr> extents,
                ArrayRef<unsigned> kept, Type type, ArrayRef<Access> inputs) {
  return reduce(builder, extents, kept, Combiner::Sum, getWideType(type),
                inputs, [&](Body &x) {
                  Scalar first = x[0].widen();
                  return inputs.size() == 1 ? first : first * x[1].widen();
                });
}

LogicalResult requireSameDepth(Builder &builder, const Expr &lhs,
                               const Expr &rhs) {
  return builder.sizes.require(
      equal(lhs, rhs), "A has {} columns but B has {} rows", {lhs, rhs});
}

LogicalResult lowerMatMul(Builder &builder, Node &node) {
  FailureOr<Tensor> product = multiplyMatrices(builder, node[0], node[1]);
  if (failed(product))
    return failure();
  return node.yield(convert(builder, *product, node[0].type));
}

LogicalResult lowerGemm(Builder &builder, Node &node) {
  const Tensor &a = node[0], &b = node[1], *c = node.find(2);
  if (failed(checkRank(builder, a, "A", 2, 2)) ||
      failed(checkRank(builder, b, "B", 2, 2)))
    return failure();
  bool transposeA = node.getInt("transA", 0);
  bool transposeB = node.getInt("transB", 0);
  Exprs extents{a.shape[transposeA], b.shape[!transposeB],
                a.shape[!transposeA]};
  if (failed(requireSameDepth(builder, extents[2], b.shape[transposeB])))
    return failure();
  Tensor product =
      contract(builder, extents, {0, 1}, a.type,
               {access(a, transposeA ? Loops{2, 0} : Loops{0, 2}),
                access(b, transposeB ? Loops{1, 2} : Loops{2, 1})});

  float alpha = node.getFloat("alpha", 1), beta = node.getFloat("beta", 1);
  bool hasBias = c && beta != 0;
  if (!hasBias && alpha == 1)
    return node.yield(convert(builder, product, a.type));
  SmallVector<Access> inputs{access(product)};
  if (hasBias) {
    if (failed(requireBroadcastsTo(builder, *c, product.shape, "C")))
      return failure();
    inputs.push_back(accessBroadcast(builder, *c, product.shape));
  }
  bool isWhole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  Type type = isWhole || isa<FloatType>(a.type) ? product.type
                                                : builder.ir.getF64Type();
  return node.yield(
      generate(builder, product.shape, a.type, inputs, [&](Body &x) {
        Scalar scaled = x[0].to(type) * alpha;
        return hasBias ? scaled + x[1].to(type) * beta : scaled;
      }));
}

/// An Einsum term has a label for each dimension: its letter, or for those
/// that an ellipsis stands for, their negative position in it.
using Labels = SmallVector<int>;

/// `rank` is that of the operand, or for the output that of the ellipsis.
FailureOr<Labels> parseTerm(Builder &builder, StringRef term, int rank,
                            bool isOutput) {
  auto [before, after] = term.split("...");
  int letters = static_cast<int>(before.size() + after.size());
  int hidden = 0;
  if (term.contains("..."))
    hidden = isOutput ? rank : rank - letters;
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha))
    return builder.error() << "the term " << quote(term) << " is malformed";
  if (!isOutput && (hidden < 0 || letters + hidden != rank))
    return builder.error() << "the term " << quote(term)
                           << " does not fit an input of rank " << rank;
  Labels labels(before.begin(), before.end());
  llvm::append_range(labels, llvm::seq(-hidden, 0));
  labels.append(after.begin(), after.end());
  return labels;
}

struct Equation {
  SmallVector<Labels> inputs;
  Labels output;
};

FailureOr<Equation> parseEquation(Builder &builder, const Node &node) {
  std::string text = node.getString("equation", "").str();
  llvm::erase(text, ' ');
  auto [left, right] = StringRef(text).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != node.inputs.size())
    return builder.error() << "the equation has " << terms.size()
                           << " terms; expected " << node.inputs.size();
  Equation equation;
  std::map<int, int> counts;
  for (auto [index, term] : llvm::enumerate(terms)) {
    FailureOr<Labels> labels =
        parseTerm(builder, term, static_cast<int>(node[index].getRank()),
                  /*isOutput=*/false);
    if (failed(labels))
      return failure();
    for (int label : *labels)
      ++counts[label];
    equation.inputs.push_back(*labels);
  }
  if (left.size() == text.size()) {
    for (auto [label, count] : counts)
      if (label < 0 || count == 1)
        equation.output.push_back(label);
    return equation;
  }
  int hidden = counts.empty() ? 0 : std::max(0, -counts.begin()->first);
  FailureOr<Labels> output =
      parseTerm(builder, right, hidden, /*isOutput=*/true);
  if (failed(output))
    return failure();
  for (int label : *output)
    if (!counts.erase(label))
      return builder.error()
             << "the output's label " << static_cast<char>(label)
             << " is repeated, or is in no input";
  equation.output = *output;
  return equation;
}

/// Contracts one or two operands into a tensor with the labels `output`.
FailureOr<Tensor> contractLabelled(Builder &builder, ArrayRef<Tensor> operands,
                                   ArrayRef<Labels> terms,
                                   const Labels &output) {
  Labels loopLabels = output;
  Exprs extents(output.size(), 1);
  SmallVector<Loops> operandLoops;
  for (auto [operand, term] : llvm::zip_equal(operands, terms)) {
    Loops &loops = operandLoops.emplace_back();
    for (auto [label, size] : llvm::zip_equal(term, operand.shape)) {
      unsigned loop = llvm::find(loopLabels, label) - loopLabels.begin();
      if (loop == loopLabels.size()) {
        loopLabels.push_back(label);
        extents.push_back(1);
      }
      FailureOr<Exprs> extent = broadcastShapes(builder, extents[loop], size);
      if (failed(extent))
        return failure();
      extents[loop] = extent->front();
      loops.push_back(loop);
    }
  }
  SmallVector<Access> inputs;
  for (auto [operand, loops] : llvm::zip_equal(operands, operandLoops))
    inputs.push_back(accessBroadcast(builder, operand, extents, loops));
  if (operands.size() == 1 && extents.size() == output.size())
    return generate(builder, extents, operands[0].type, inputs, firstInput);
  return contract(builder, extents, loopRange(0, output.size()),
                  operands[0].type, inputs);
}

/// Works from the left, a pair at a time, summing over each label as soon as
/// nothing later needs it.
LogicalResult lowerEinsum(Builder &builder, Node &node) {
  FailureOr<Equation> equation = parseEquation(builder, node);
  if (failed(equation))
    return failure();
  ArrayRef<Labels> terms = equation->inputs;
  FailureOr<Tensor> result = node[0];
  Labels labels = terms.front();
  if (terms.size() == 1)
    result = contractLabelled(builder, node[0], labels, equation->output);
  for (unsigned next = 1; next < terms.size() && succeeded(result); ++next) {
    Labels kept = equation->output;
    for (const Labels &later : terms.drop_front(next + 1))
      llvm::append_range(kept, later);
    llvm::SmallDenseSet<int> seen;
    llvm::erase_if(kept, [&](int label) {
      return !seen.insert(label).second ||
             !(llvm::is_contained(labels, label) ||
               llvm::is_contained(terms[next], label));
    });
    result = contractLabelled(builder, {*result, node[next]},
                              {labels, terms[next]}, kept);
    labels = kept;
  }
  if (failed(result))
    return failure();
  return node.yield(convert(builder, *result, node[0].type));
}

} // namespace

FailureOr<Tensor> multiplyMatrices(Builder &builder, const Tensor &a,
                                   const Tensor &b) {
  if (failed(checkRank(builder, a, "A", 1, kMaxRank)) ||
      failed(checkRank(builder, b, "B", 1, kMaxRank)))
    return failure();
  bool hasRows = a.getRank() > 1, hasColumns = b.getRank() > 1;
  ArrayRef<Expr> aBatch = ArrayRef(a.shape).drop_back(hasRows ? 2 : 1);
  ArrayRef<Expr> bBatch = ArrayRef(b.shape).drop_back(hasColumns ? 2 : 1);
  if (failed(requireSameDepth(builder, a.shape.back(), b.shape[bBatch.size()])))
    return failure();
  FailureOr<Exprs> extents = broadcastShapes(builder, aBatch, bBatch);
  if (failed(extents))
    return failure();

  unsigned batchRank = extents->size();
  unsigned depthLoop = batchRank + hasRows + hasColumns;
  Loops aLoops = loopRange(batchRank - aBatch.size(), batchRank + hasRows);
  Loops bLoops = loopRange(batchRank - bBatch.size(), batchRank);
  aLoops.push_back(depthLoop);
  bLoops.push_back(depthLoop);
  if (hasRows)
    extents->push_back(a.shape[aBatch.size()]);
  if (hasColumns) {
    bLoops.push_back(extents->size());
    extents->push_back(b.shape.back());
  }
  extents->push_back(a.shape.back());

  return contract(builder, *extents, loopRange(0, depthLoop), a.type,
                  {accessBroadcast(builder, a, *extents, aLoops),
                   accessBroadcast(builder, b, *extents, bLoops)});
}

void addContractions(LoweringTable &table) {
  table["Einsum"] = lowerEinsum;
  table["Gemm"] = lowerGemm;
  table["MatMul"] = lowerMatMul;
}

} // namespace tercet::frontend
