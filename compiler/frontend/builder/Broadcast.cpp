#include "compiler/frontend/builder/Broadcast.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Whether `size` can be 1 while `other` is not.
bool mayStretch(const Sizes &sizes, const Expr &size, const Expr &other) {
  return size != other && !sizes.implies(equal(size, 1), equal(other, 1));
}

FailureOr<Expr> broadcastSizes(Sizes &sizes, const Expr &lhs, const Expr &rhs) {
  if (lhs == rhs || rhs == 1)
    return lhs;
  if (lhs == 1)
    return rhs;
  bool lhsStretches = mayStretch(sizes, lhs, rhs);
  bool rhsStretches = mayStretch(sizes, rhs, lhs);
  Expr valid = equal(lhs, rhs);
  if (lhsStretches)
    valid = either(valid, equal(lhs, 1));
  if (rhsStretches)
    valid = either(valid, equal(rhs, 1));
  if (failed(
          sizes.require(valid, "sizes {} and {} do not broadcast", {lhs, rhs})))
    return failure();
  if (lhsStretches && rhsStretches)
    return sizes.settle(broadcast(lhs, rhs));
  return sizes.simplify(lhsStretches ? rhs : lhs);
}

std::optional<Exprs> evaluateOnHost(ArrayRef<Tensor> inputs,
                                    ArrayRef<Expr> shape, HostFormula formula) {
  if (!llvm::all_of(inputs, [](const Tensor &input) {
        return input.elements.has_value();
      }))
    return std::nullopt;
  Exprs elements;
  for (ArrayRef<int64_t> position : enumeratePositions(shape)) {
    std::optional<Expr> element =
        formula(llvm::map_to_vector(inputs, [&](const Tensor &input) {
          return getElement(input, position);
        }));
    if (!element)
      return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

/// Exporters spell scales and epsilons as arithmetic on scalars, and later
/// lowerings give better code when they can see the result.
Attribute foldScalars(Builder &builder, ArrayRef<Tensor> inputs, Type type,
                      Formula formula) {
  Scalars scalars;
  for (const Tensor &input : inputs) {
    std::optional<Scalar> uniform = builder.getUniformValue(input);
    if (!uniform)
      return {};
    scalars.push_back(*uniform);
  }
  Body body(builder, builder.ir, scalars);
  Attribute result;
  matchPattern(formula(body).to(type).getValue(), m_Constant(&result));
  return isa_and_present<IntegerAttr, FloatAttr>(result) ? result : nullptr;
}

} // namespace

FailureOr<Exprs> broadcastShapes(Builder &builder, ArrayRef<Expr> lhs,
                                 ArrayRef<Expr> rhs) {
  Sizes &sizes = builder.sizes;
  size_t rank = std::max(lhs.size(), rhs.size());
  Exprs shape;
  for (size_t fromEnd = rank; fromEnd > 0; --fromEnd) {
    auto getSize = [&](ArrayRef<Expr> of) {
      return fromEnd > of.size() ? 1 : sizes.simplify(of[of.size() - fromEnd]);
    };
    FailureOr<Expr> size = broadcastSizes(sizes, getSize(lhs), getSize(rhs));
    if (failed(size))
      return failure();
    shape.push_back(*size);
  }
  return sizes.simplify(shape);
}

LogicalResult requireBroadcastsTo(Builder &builder, const Tensor &tensor,
                                  ArrayRef<Expr> shape, StringRef what) {
  if (tensor.getRank() > shape.size())
    return builder.error() << what << " has rank " << tensor.getRank()
                           << "; expected at most " << shape.size();
  Sizes &sizes = builder.sizes;
  for (auto [size, target] :
       llvm::zip_equal(tensor.shape, shape.take_back(tensor.getRank()))) {
    Expr valid = equal(size, target);
    if (mayStretch(sizes, size, target))
      valid = either(valid, equal(size, 1));
    if (failed(sizes.require(
            valid, (what + " has a size of {}; expected {} or 1").str(),
            {size, target})))
      return failure();
  }
  return success();
}

Access accessBroadcast(Builder &builder, const Tensor &tensor,
                       ArrayRef<Expr> extents, ArrayRef<unsigned> loops) {
  Access result = access(tensor, loops);
  Exprs shape = builder.sizes.simplify(tensor.shape), stretched = shape;
  for (auto [size, loop, index] :
       llvm::zip_equal(stretched, loops, result.indices)) {
    Expr extent = builder.sizes.simplify(extents[loop]);
    if (size == 1 && extent != 1)
      index = builder.ir.getAffineConstantExpr(0);
    else
      size = extent;
  }
  if (stretched == shape)
    return result;
  result.tensor =
      generate(builder, stretched, tensor.type, {}, [&](Body &body) {
        Scalars position = body.indices(loopRange(0, shape.size()));
        for (auto [index, size, target] :
             llvm::zip_equal(position, shape, stretched))
          if (size != target)
            index = index * body.size(negation(equal(size, 1)));
        return body.read(tensor, position);
      });
  return result;
}

Access accessBroadcast(Builder &builder, const Tensor &tensor,
                       ArrayRef<Expr> extents) {
  return accessBroadcast(
      builder, tensor, extents,
      loopRange(extents.size() - tensor.getRank(), extents.size()));
}

FailureOr<Expr> fitToType(Builder &builder, const Expr &value, Type type) {
  using symbolic::Integer;
  if (type.isInteger(1))
    return builder.sizes.proves(between(0, value, 1))
               ? value
               : negation(equal(value, 0));
  int64_t greatest = llvm::maxIntN(type.getIntOrFloatBitWidth());
  if (value.isConstant()) {
    Integer half = Integer(greatest) + 1;
    return Expr(llvm::mod(value.getConstantTerm() + half, half * 2) - half);
  }
  if (!type.isInteger(64) &&
      failed(builder.sizes.require(between(-greatest - 1, value, greatest),
                                   "the size {} does not fit in int32", value)))
    return failure();
  return builder.sizes.settle(value);
}

FailureOr<Tensor> map(Builder &builder, ArrayRef<Tensor> inputs, Type type,
                      Formula formula, HostFormula hostFormula) {
  Exprs shape;
  for (const Tensor &input : inputs) {
    FailureOr<Exprs> common = broadcastShapes(builder, shape, input.shape);
    if (failed(common))
      return failure();
    shape = *common;
  }

  if (hostFormula && fitsOnHost(type, shape)) {
    if (std::optional<Exprs> elements =
            evaluateOnHost(inputs, shape, hostFormula)) {
      for (Expr &element : *elements) {
        FailureOr<Expr> fitted = fitToType(builder, element, type);
        if (failed(fitted))
          return failure();
        element = *fitted;
      }
      return Tensor::ofElements(type, shape, *elements);
    }
  }
  if (symbolic::product(shape) == 1)
    if (Attribute folded = foldScalars(builder, inputs, type, formula))
      return Tensor::ofConstant(
          DenseElementsAttr::get(builder.getType(shape, type), folded), type);

  auto accesses = llvm::map_to_vector(inputs, [&](const Tensor &input) {
    return accessBroadcast(builder, input, shape);
  });
  return generate(builder, shape, type, accesses, formula);
}

} // namespace tercet::frontend
