#include "backends/vulkan/codegen/floats/Routine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet::vulkan {

Value callRoutine(Builder &b, StringRef name, Type result, ValueRange arguments,
                  function_ref<Value(ValueRange)> body) {
  SmallVector<Type> types(arguments.getTypes());
  types.push_back(result);
  std::string symbol = name.str();
  for (Type type : types) {
    // Such a value will be two, and a function gives only one.
    if (type.getIntOrFloatBitWidth() > 64)
      return body(arguments);
    llvm::raw_string_ostream(symbol) << '_' << type;
  }
  auto module = b.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<func::FuncOp>(symbol);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    function = b.create<func::FuncOp>(
        symbol, b.getFunctionType(arguments.getTypes(), result));
    function.setPrivate();
    b.setInsertionPointToStart(function.addEntryBlock());
    b.create<func::ReturnOp>(body(function.getArguments()));
  }
  return b.create<func::CallOp>(function, arguments).getResult(0);
}

Value computeIf(Builder &b, Value condition, function_ref<Value()> compute,
                Value otherwise) {
  return branch(
      b, condition, otherwise.getType(), [&] { return Values{compute()}; },
      [&] { return Values{otherwise}; })[0];
}

} // namespace tercet::vulkan
