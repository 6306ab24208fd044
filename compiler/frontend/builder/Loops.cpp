#include "compiler/frontend/builder/Loops.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Builds the op, with `outputs` as the last inputs of `formulas`. They are all
/// indexed alike.
Tensors buildGeneric(Builder &builder, unsigned loopCount,
                     ArrayRef<Access> inputs, ArrayRef<Access> outputs,
                     Formulas formulas) {
  const Access &output = outputs.front();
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
  maps.append(outputs.size(),
              AffineMap::get(loopCount, 0, output.indices, context));

  // The copy is moved into the body, while `builder` stays in front of the op.
  ImplicitLocOpBuilder ir = builder.ir;
  Tensors results;
  SmallVector<Value> starts;
  for (const Access &each : outputs) {
    results.push_back(each.tensor);
    starts.push_back(each.tensor.value);
  }
  auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
    Scalars scalars;
    auto argument = arguments.begin();
    for (auto [input, uniform] : llvm::zip_equal(inputs, uniforms))
      scalars.emplace_back(ir, uniform ? uniform->getValue() : *argument++,
                           input.tensor.type);
    for (const Tensor &result : results)
      scalars.emplace_back(ir, *argument++, result.type);
    Body body(builder, ir, scalars);
    SmallVector<Value> values;
    Scalars computed = formulas(body);
    for (auto [scalar, result] : llvm::zip_equal(computed, results))
      values.push_back(scalar.to(result.type).getValue());
    ir.create<linalg::YieldOp>(values);
  };
  auto op =
      ir.create<linalg::GenericOp>(ValueRange(starts).getTypes(), operands,
                                   starts, maps, iterators, buildBody);
  for (auto [result, value] : llvm::zip_equal(results, op.getResults()))
    result.value = value;
  return results;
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
  return buildGeneric(builder, shape.size(), inputs, access(empty),
                      [&](Body &body) { return Scalars{formula(body)}; })
      .front();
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
  return reduceTogether(builder, extents, kept, combiner, type, inputs, 1,
                        [&](Body &body) { return Scalars{formula(body)}; })
      .front();
}

Tensors reduceTogether(Builder &builder, ArrayRef<Expr> extents,
                       ArrayRef<unsigned> kept, Combiner combiner, Type type,
                       ArrayRef<Access> inputs, unsigned count,
                       Formulas formulas) {
  return accumulate(builder, extents, kept,
                    Scalars(count, getIdentity(builder, combiner, type)),
                    inputs, [&](Body &body) {
                      Scalars terms = formulas(body);
                      for (auto [term, total] : llvm::zip_equal(
                               terms, body.getInputs().take_back(count)))
                        term = combine(combiner, total, term.to(type));
                      return terms;
                    });
}

Tensors accumulate(Builder &builder, ArrayRef<Expr> extents,
                   ArrayRef<unsigned> kept, ArrayRef<Scalar> starts,
                   ArrayRef<Access> inputs, Formulas step) {
  auto getExtents = [&](ArrayRef<unsigned> loops) {
    return llvm::map_to_vector(loops,
                               [&](unsigned loop) { return extents[loop]; });
  };
  Tensors totals;
  for (const Scalar &start : starts)
    totals.push_back(builder.createFilled(getExtents(kept), start));
  if (builder.isEmpty(extents))
    return totals;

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
    operands.push_back(
        access(builder.createEmpty(getExtents(windowLoops), totals[0].type),
               windowLoops));

  return buildGeneric(
      builder, extents.size(), operands,
      llvm::map_to_vector(
          totals, [&](const Tensor &total) { return access(total, kept); }),
      step);
}

Tensor convert(Builder &builder, const Tensor &tensor, Type type) {
  if (tensor.type == type)
    return tensor;
  return generate(builder, tensor.shape, type, access(tensor), firstInput);
}

} // namespace tercet::frontend
