#include "compiler/frontend/stablehlo/Importer.h"

#include "compiler/frontend/Legality.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

bool isReturn(Operation *op) {
  return getKey(op) == "return" || getKey(op) == "func.return";
}

std::string explainType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (isa<ComplexType>(getElementTypeOrSelf(type)))
    return "complex numbers are not supported";
  Type element = tensor ? getSignless(tensor.getElementType()) : Type();
  if (!tensor || !isBoundaryElementType(element))
    return llvm::formatv("the type {0} is not supported", type);
  return explainIllegalType(RankedTensorType::get(tensor.getShape(), element));
}

/// Null unless it is a well-formed one.
ElementsAttr getConstant(Operation *op) {
  if (!op || getKey(op) != "constant" || op->getNumResults() != 1)
    return nullptr;
  auto value = dyn_cast_if_present<ElementsAttr>(OpReader(op).find("value"));
  if (!value || value.getType() != op->getResult(0).getType())
    return nullptr;
  Type element = getSignless(value.getElementType());
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value))
    return dense.bitcast(element);
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  return resource
             ? DenseResourceElementsAttr::get(resource.getType().clone(element),
                                              resource.getRawHandle())
             : nullptr;
}

std::string explainOp(Operation *op) {
  SmallVector<Type> types(op->getResultTypes());
  for (Region &region : op->getRegions()) {
    if (!region.hasOneBlock() || region.front().empty() ||
        !isReturn(&region.front().back()))
      return "a region must be one block that ends in a return";
    llvm::append_range(types, region.getArgumentTypes());
  }
  for (Type type : types)
    if (std::string reason = explainType(type); !reason.empty())
      return reason;
  if (isReturn(op))
    return op->getNextNode() || op->getNumResults() > 0
               ? "a return must end its block"
               : "";
  std::string key = escape(getKey(op));
  if (key == "constant")
    return getConstant(op) ? ""
                           : "a constant needs a dense value of its own type";
  const Lowering *lowering = findLowering(op);
  if (!lowering)
    return key.starts_with("@")
               ? "the custom call " + key + " is not supported"
               : "the op " + escape(op->getName().getStringRef()) +
                     " is not supported";
  for (auto [wanted, given, what] :
       {std::tuple(lowering->operands, op->getNumOperands(), "operands"),
        {lowering->results, op->getNumResults(), "results"}})
    if (wanted != Lowering::kAny && std::cmp_not_equal(wanted, given))
      return llvm::formatv("{0} has {1} {2}; expected {3}", key, given, what,
                           wanted);
  return {};
}

/// Whether a tensor may be what `value` is declared as.
bool fits(const Tensor &tensor, Value value) {
  auto declared = cast<RankedTensorType>(value.getType());
  return tensor.type == declared.getElementType() &&
         tensor.getRank() == declared.getRank();
}

} // namespace

ValueRange getReturned(Region &region) {
  return region.front().back().getOperands();
}

LogicalResult Importer::survey(Region &region) {
  llvm::StringSet<> reasons;
  auto report = [&](Location location, const std::string &reason) {
    if (!reason.empty() && reasons.insert(reason).second)
      emitError(location, reason);
  };
  for (BlockArgument argument : region.getArguments())
    report(argument.getLoc(), explainType(argument.getType()));
  region.walk([&](Operation *op) {
    report(op->getLoc(), explainOp(op));
    if (const Lowering *lowering = findLowering(op))
      for (OpOperand &operand : op->getOpOperands())
        if (operand.getOperandNumber() >= lowering->firstSize)
          markAsSize(operand.get());
  });
  return success(reasons.empty());
}

void Importer::markAsSize(Value value) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    value = pending.pop_back_val();
    if (!sizes.insert(value).second)
      continue;
    Operation *op = value.getDefiningOp(),
              *owner = value.getParentBlock()->getParentOp();
    if (op && getKey(op) != "get_dimension_size")
      llvm::append_range(pending, op->getOperands());
    else if (auto argument = dyn_cast<BlockArgument>(value);
             argument && argument.getArgNumber() < owner->getNumOperands())
      pending.push_back(owner->getOperand(argument.getArgNumber()));
  }
}

std::optional<Tensor> Importer::find(Value value) const {
  if (ElementsAttr constant = getConstant(value.getDefiningOp()))
    return Tensor::ofConstant(constant, getElementTypeOrSelf(value));
  auto found = values.find(value);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

FailureOr<Tensors> Importer::lower(Region &region, ArrayRef<Tensor> arguments) {
  // A region may be lowered again, and must then see nothing of the last time.
  auto leave = llvm::make_scope_exit([&, outer = builder.ir.getLoc()] {
    builder.ir.setLoc(outer);
    for (Value argument : region.getArguments())
      values.erase(argument);
    for (Operation &op : region.front())
      for (Value result : op.getResults())
        values.erase(result);
  });
  if (!std::equal(arguments.begin(), arguments.end(), region.args_begin(),
                  region.args_end(), fits))
    return builder.error() << "a region's arguments have the wrong types";
  for (auto [argument, tensor] :
       llvm::zip_equal(region.getArguments(), arguments))
    values[argument] = tensor;
  for (Operation &op : region.front())
    if (failed(lower(&op)))
      return failure();
  return llvm::map_to_vector<2>(getReturned(region), [&](Value value) {
    return find(value).value_or(Tensor());
  });
}

LogicalResult Importer::lower(Operation *op) {
  builder.ir.setLoc(op->getLoc());
  Instruction instruction{OpReader(op), builder, *this};
  for (Value operand : op->getOperands()) {
    std::optional<Tensor> tensor = find(operand);
    if (!tensor)
      return builder.error() << "an operand is used before it is defined";
    tensor->shape = builder.sizes.simplify(tensor->shape);
    instruction.operands.push_back(*tensor);
  }
  const Lowering *lowering = findLowering(op);
  if (!lowering)
    return success();
  if (failed(lowering->lower(instruction)) || builder.sizes.hasOverflowed() ||
      !instruction.expect(
          std::equal(instruction.results.begin(), instruction.results.end(),
                     op->result_begin(), op->result_end(), fits),
          "results of other types than it declares"))
    return failure();
  for (auto [tensor, result] :
       llvm::zip_equal(instruction.results, op->getResults())) {
    for (auto [size, declared] :
         llvm::zip_equal(tensor.shape,
                         cast<RankedTensorType>(result.getType()).getShape())) {
      if (!ShapedType::isDynamic(declared) &&
          !instruction.require(
              equal(size, declared),
              "a result has the size {}, and is declared with {}",
              {size, declared}))
        return failure();
      size = builder.sizes.settle(size);
    }
    values[result] = tensor;
  }
  return success();
}

} // namespace tercet::frontend::stablehlo
