#include "compiler/frontend/stablehlo/ScalarRegion.h"

#include "compiler/frontend/stablehlo/Importer.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {

static bool isScalar(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  return type.hasStaticShape() && type.getNumElements() == 1;
}

static bool hasTypes(ValueRange values, ArrayRef<Type> types) {
  return std::equal(values.begin(), values.end(), types.begin(), types.end(),
                    [](Value value, Type type) {
                      return isScalar(value) &&
                             getElementTypeOrSelf(value) == type;
                    });
}

ScalarRegion::ScalarRegion(Instruction &op, unsigned index,
                           ArrayRef<Type> arguments, ArrayRef<Type> results) {
  if (!op.expect(index < op.op->getNumRegions(), "a region"))
    return;
  region = &op.op->getRegion(index);
  op.expect(hasTypes(region->getArguments(), arguments) &&
                hasTypes(getReturned(*region), results),
            "a region on scalars of its operands' types");
  llvm::DenseSet<Value> defined(region->args_begin(), region->args_end());
  for (Operation &inner : region->front()) {
    for (Value operand : inner.getOperands()) {
      if (!defined.insert(operand).second)
        continue;
      std::optional<Tensor> tensor = op.importer.find(operand);
      if (op.expect(tensor && isScalar(operand),
                    "only scalars in its region") &&
          tensor)
        if (std::optional<Scalar> scalar =
                op.builder.readScalar(*tensor, "a scalar"))
          known.emplace_back(operand, *scalar);
    }
    std::string key = getKey(&inner);
    if (key == "constant" || !inner.getNextNode())
      continue;
    bool isView =
        (key == "reshape" || key == "broadcast_in_dim") &&
        hasTypes(inner.getResults(), getElementTypeOrSelf(inner.getOperand(0)));
    if (!op.expect((isView || isElementwise(key)) &&
                       isScalar(inner.getResult(0)),
                   "only elementwise ops on scalars in its region, and not " +
                       inner.getName().getStringRef()))
      return;
    OpReader reader(&inner);
    steps.emplace_back(&inner, isView ? [](ArrayRef<Scalar> x) { return x[0]; }
                                      : readScalarFunction(reader));
    op.expect(reader.isSound(), "a valid region");
    defined.insert(inner.getResult(0));
  }
}

Scalars ScalarRegion::operator()(ImplicitLocOpBuilder &ir,
                                 ArrayRef<Scalar> arguments) const {
  llvm::DenseMap<Value, Scalar> values;
  for (const auto &[value, scalar] : known)
    values.try_emplace(value, ir, scalar.getValue(), scalar.getType());
  for (auto [value, scalar] :
       llvm::zip_equal(region->getArguments(), arguments))
    values.try_emplace(value, scalar);
  auto lookUp = [&](ValueRange some) {
    return llvm::map_to_vector(some,
                               [&](Value value) { return values.at(value); });
  };
  for (const auto &[op, function] : steps)
    values.try_emplace(op->getResult(0), function(lookUp(op->getOperands())));
  return lookUp(getReturned(*region));
}

std::optional<Combiner> ScalarRegion::getCombiner() const {
  if (steps.size() != 1 || region->getNumArguments() != 2)
    return std::nullopt;
  Operation *op = steps[0].first;
  if (op->getNumOperands() != 2 ||
      getReturned(*region)[0] != op->getResult(0) ||
      !std::is_permutation(region->args_begin(), region->args_end(),
                           op->operand_begin(), std::equal_to<Value>()))
    return std::nullopt;
  std::string key = getKey(op);
  bool isBoolean = getElementTypeOrSelf(op->getResult(0)).isInteger(1);
  if (key == "maximum" || (isBoolean && (key == "or" || key == "add")))
    return Combiner::Max;
  if (key == "minimum" || (isBoolean && key == "and"))
    return Combiner::Min;
  if (key == "add" || key == "multiply")
    return key == "add" ? Combiner::Sum : Combiner::Product;
  return std::nullopt;
}

bool ScalarRegion::givesLast() const {
  return llvm::equal(getReturned(*region), region->getArguments().take_back());
}

bool ScalarRegion::dependsOn(unsigned result, unsigned argument) const {
  llvm::SetVector<Value> sources;
  sources.insert(getReturned(*region)[result]);
  for (const auto &[op, function] : llvm::reverse(steps))
    if (sources.contains(op->getResult(0)))
      sources.insert_range(op->getOperands());
  return sources.contains(region->getArgument(argument));
}

SmallVector<Type> getTypes(ArrayRef<Tensor> tensors, int times) {
  SmallVector<Type> types;
  for (int i = 0; i < times; ++i)
    for (const Tensor &tensor : tensors)
      types.push_back(tensor.type);
  return types;
}

} // namespace tercet::frontend::stablehlo
