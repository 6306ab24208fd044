#include "compiler/import/onnx/emit/Loops.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::onnx_import {
namespace {

/// Builds the op, with `output` as the last input of `formula`.
Tensor buildGeneric(Builder &builder, unsigned loopCount,
                    ArrayRef<Access> inputs, const Access &output,
                    Formula formula) {
  MLIRContext *context = builder.ir.getContext();
  SmallVector<utils::IteratorType> iterators(loopCount,
                                             utils::IteratorType::reduction);
  for (AffineExpr index : output.indices)
    iterators[cast<AffineDimExpr>(index).getPosition()] =
        utils::IteratorType::parallel;
  bool isElementwise = output.indices.size() == loopCount;

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  SmallVector<std::optional<Scalar>> uniforms;
  for (const Access &input : inputs) {
    uniforms.push_back(isElementwise ? builder.getUniformValue(input.tensor)
                                     : std::nullopt);
    if (uniforms.back())
      continue;
    operands.push_back(builder.materialize(input.tensor));
    maps.push_back(AffineMap::get(loopCount, 0, input.indices, context));
  }
  maps.push_back(AffineMap::get(loopCount, 0, output.indices, context));

  // The copy is moved into the body, while `builder` stays in front of the op.
  ImplicitLocOpBuilder ir = builder.ir;
  Tensor result = output.tensor;
  auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
    Scalars scalars;
    auto argument = arguments.begin();
    for (auto [input, uniform] : llvm::zip_equal(inputs, uniforms))
      scalars.emplace_back(ir, uniform ? uniform->getValue() : *argument++,
                           input.tensor.type);
    scalars.emplace_back(ir, arguments.back(), result.type);
    Body body(builder, ir, scalars);
    ir.create<linalg::YieldOp>(formula(body).to(result.type).getValue());
  };
  result.value =
      ir.create<linalg::GenericOp>(result.value.getType(), operands,
                                   result.value, maps, iterators, buildBody)
          .getResult(0);
  return result;
}

} // namespace

Access access(const Tensor &tensor, ArrayRef<unsigned> loops) {
  return {tensor, llvm::map_to_vector(loops, [&](unsigned loop) {
            return getAffineDimExpr(loop, tensor.type.getContext());
          })};
}

Access access(const Tensor &tensor) {
  return access(tensor, loopRange(0, tensor.getRank()));
}

Loops loopRange(unsigned begin, unsigned end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

Scalar Body::index(unsigned loop) {
  return {ir, ir.create<linalg::IndexOp>(loop), ir.getIndexType()};
}

Scalars Body::indices(ArrayRef<unsigned> loops) {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return index(loop); });
}

Scalar Body::size(const Expr &expr) {
  return {ir, outer.sizes.materialize(expr), ir.getIndexType()};
}

Scalar Body::checkIndex(const Scalar &index, const Expr &bound, bool wraps) {
  Type type = ir.getIndexType();
  Value unchecked = index.to(type).getValue();
  return {
      ir,
      ir.create<CheckIndexOp>(type, unchecked, size(bound).getValue(), wraps),
      type};
}

Scalar Body::capture(const Scalar &scalar) {
  return {ir, scalar.getValue(), scalar.getType()};
}

Scalar Body::read(const Tensor &tensor, ArrayRef<Scalar> position) {
  auto values = llvm::map_to_vector(
      position, [](const Scalar &index) { return index.getValue(); });
  return {ir, ir.create<tensor::ExtractOp>(outer.materialize(tensor), values),
          tensor.type};
}

Tensor generate(Builder &builder, ArrayRef<Expr> shape, Type type,
                ArrayRef<Access> inputs, Formula formula) {
  Tensor empty = builder.createEmpty(shape, type);
  if (builder.isEmpty(shape))
    return empty;
  return buildGeneric(builder, shape.size(), inputs, access(empty), formula);
}

Scalar combine(Combiner combiner, const Scalar &lhs, const Scalar &rhs) {
  switch (combiner) {
  case Combiner::Sum:
    return lhs + rhs;
  case Combiner::Product:
    return lhs * rhs;
  case Combiner::Min:
    return lhs.min(rhs);
  case Combiner::Max:
    return lhs.max(rhs);
  }
  llvm_unreachable("unknown combiner");
}

Scalar getIdentity(Builder &builder, Combiner combiner, Type type) {
  if (combiner == Combiner::Min || combiner == Combiner::Max)
    return Scalar::extreme(builder.ir, type, combiner == Combiner::Min);
  return Scalar::constant(builder.ir, type, combiner == Combiner::Sum ? 0 : 1);
}

Tensor reduce(Builder &builder, ArrayRef<Expr> extents, ArrayRef<unsigned> kept,
              Combiner combiner, Type type, ArrayRef<Access> inputs,
              Formula formula) {
  auto getExtents = [&](ArrayRef<unsigned> loops) {
    return llvm::map_to_vector(loops,
                               [&](unsigned loop) { return extents[loop]; });
  };
  Tensor start = builder.createFilled(getExtents(kept),
                                      getIdentity(builder, combiner, type));
  if (builder.isEmpty(extents))
    return start;

  // Linalg takes the size of a loop from an operand that the loop indexes
  // directly, so loops that have none get a window operand with no contents.
  Loops windowLoops;
  for (unsigned loop : loopRange(0, extents.size())) {
    AffineExpr index = builder.ir.getAffineDimExpr(loop);
    if (!llvm::is_contained(kept, loop) &&
        llvm::none_of(inputs, [&](const Access &input) {
          return llvm::is_contained(input.indices, index);
        }))
      windowLoops.push_back(loop);
  }
  SmallVector<Access> operands(inputs);
  if (!windowLoops.empty())
    operands.push_back(access(
        builder.createEmpty(getExtents(windowLoops), type), windowLoops));

  return buildGeneric(builder, extents.size(), operands, access(start, kept),
                      [&](Body &body) {
                        return combine(combiner, body.getInputs().back(),
                                       formula(body).to(type));
                      });
}

Tensor convert(Builder &builder, const Tensor &tensor, Type type) {
  if (tensor.type == type)
    return tensor;
  return generate(builder, tensor.shape, type, access(tensor), firstInput);
}

} // namespace tercet::onnx_import
