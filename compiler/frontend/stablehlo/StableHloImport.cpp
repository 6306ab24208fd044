#include "compiler/frontend/stablehlo/StableHloImport.h"

#include "compiler/frontend/builder/Cleanup.h"
#include "compiler/frontend/stablehlo/Importer.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/ScalarFunctions.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// With no dialect at all, MLIR would take an op with one region for a symbol
/// table, and refuse the calls inside it.
struct OpaqueDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OpaqueDialect)

  explicit OpaqueDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<OpaqueDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }
  static StringRef getDialectNamespace() { return "stablehlo"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()),
                           parser.getFullSymbolSpec(),
                           NoneType::get(getContext()));
  }
};

/// Null unless `name` is that of a function.
func::FuncOp findFunction(SymbolTable &symbols, Attribute name) {
  auto symbol = dyn_cast_if_present<FlatSymbolRefAttr>(name);
  return symbol ? symbols.lookup<func::FuncOp>(symbol.getAttr()) : nullptr;
}

/// JAX gives a custom call the shapes of its results as last operands. Those of
/// the calls that Tercet knows follow from the other operands.
void dropResultShapes(Operation *op) {
  unsigned count = op->getNumResults();
  if (OpReader(op).find("indices_of_shape_operands") &&
      count <= op->getNumOperands())
    op->eraseOperands(op->getNumOperands() - count, count);
}

/// A composite becomes a call of its decomposition, unless Tercet has that
/// function. A custom call gets what it names to call as a region.
WalkResult exposeCall(SymbolTable &symbols, Operation *op) {
  OpReader reader(op);
  IRRewriter rewriter(op);
  dropResultShapes(op);
  if (op->getName().getStringRef() == "stablehlo.composite" &&
      !(StringRef(getKey(op)).starts_with("chlo.") &&
        isElementwise(getKey(op)))) {
    func::FuncOp callee = findFunction(symbols, reader.find("decomposition"));
    if (!reader.expect(callee &&
                           callee.getFunctionType() ==
                               rewriter.getFunctionType(op->getOperandTypes(),
                                                        op->getResultTypes()),
                       "a decomposition of its own type"))
      return WalkResult::interrupt();
    rewriter.replaceOpWithNewOp<func::CallOp>(op, callee, op->getOperands());
  } else if (llvm::is_contained({"@ApproxTopK",
                                 "@stablehlo.dynamic_approx_top_k",
                                 "@stablehlo.dynamic_reduce_window"},
                                getKey(op))) {
    auto called =
        dyn_cast_if_present<ArrayAttr>(reader.find("called_computations"));
    func::FuncOp callee = called && called.size() == 1
                              ? findFunction(symbols, called[0])
                              : nullptr;
    if (!reader.expect(callee != nullptr, "a function to call"))
      return WalkResult::interrupt();
    Location location = op->getLoc();
    OperationState state(
        location, op->getName(), op->getOperands(), op->getResultTypes(),
        rewriter.getNamedAttr("call_target_name",
                              reader.find("call_target_name")));
    if (Attribute configuration = reader.find(kConfigAttr))
      state.addAttribute(kConfigAttr, configuration);
    Block *body = rewriter.createBlock(
        state.addRegion(), {}, callee.getArgumentTypes(),
        SmallVector<Location>(callee.getNumArguments(), location));
    rewriter.create(
        location, rewriter.getStringAttr("stablehlo.return"),
        rewriter.create<func::CallOp>(location, callee, body->getArguments())
            .getResults());
    rewriter.setInsertionPoint(op);
    rewriter.replaceOp(op, rewriter.create(state));
  }
  return WalkResult::advance();
}

/// Keeps the names that the source gives a tensor and its sizes.
DictionaryAttr describe(DictionaryAttr given, const Tensor &tensor) {
  NamedAttrList list;
  MLIRContext *context = tensor.type.getContext();
  if (auto name = given ? given.getAs<StringAttr>(kNameAttr) : nullptr)
    list.set(kNameAttr, name);
  if (auto names = given ? given.getAs<ArrayAttr>(kDimsAttr) : nullptr;
      names && names.size() == tensor.getRank() &&
      llvm::all_of(names, llvm::IsaPred<StringAttr>))
    list.set(kDimsAttr, names);
  if (tensor.type.isUnsignedInteger())
    list.set(kUnsignedAttr, UnitAttr::get(context));
  return list.getDictionary(context);
}

Tensor addInput(Builder &builder, func::FuncOp entry, RankedTensorType type) {
  Tensor input{.type = type.getElementType()};
  input.value = entry.front().addArgument(
      RankedTensorType::get(type.getShape(), getSignless(input.type)),
      builder.ir.getLoc());
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    input.shape.push_back(
        ShapedType::isDynamic(size)
            ? builder.sizes.define(
                  builder.ir.create<tensor::DimOp>(input.value, axis))
            : size);
  return input;
}

OwningOpRef<ModuleOp> importEntry(func::FuncOp source, bool isFromJax) {
  Branches none;
  Builder builder(*source.getContext(), none);
  Importer importer(builder, isFromJax);
  if (failed(importer.survey(source.getBody())))
    return nullptr;
  ImplicitLocOpBuilder &ir = builder.ir;
  OwningOpRef<ModuleOp> module = ModuleOp::create(ir.getLoc());
  ir.setInsertionPointToEnd(module->getBody());
  auto entry = ir.create<func::FuncOp>(kEntryName, ir.getFunctionType({}, {}));
  ir.setInsertionPointToEnd(entry.addEntryBlock());
  Tensors inputs;
  SmallVector<DictionaryAttr> ofInputs, ofOutputs;
  for (auto [i, type] : llvm::enumerate(source.getArgumentTypes())) {
    inputs.push_back(addInput(builder, entry, cast<RankedTensorType>(type)));
    ofInputs.push_back(describe(source.getArgAttrDict(i), inputs.back()));
  }
  FailureOr<Tensors> outputs = importer.lower(source.getBody(), inputs);
  if (failed(outputs))
    return nullptr;
  SmallVector<Value> values;
  for (auto [i, output] : llvm::enumerate(*outputs)) {
    values.push_back(builder.materialize(output));
    ofOutputs.push_back(describe(source.getResultAttrDict(i), output));
  }
  ir.create<func::ReturnOp>(values);
  entry.setType(ir.getFunctionType(entry.front().getArgumentTypes(),
                                   ValueRange(values).getTypes()));
  entry.setAllArgAttrs(ofInputs);
  entry.setAllResultAttrs(ofOutputs);
  if (builder.sizes.hasOverflowed())
    return nullptr;
  eraseRedundantOps(*module);
  return module;
}

/// JAX leaves attributes of its own on a module, or on its functions' results.
bool isFromJax(ModuleOp module) {
  return module->hasAttr("jax.uses_shape_polymorphism") ||
         llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
           return function.getNumResults() > 0 &&
                  function.getResultAttr(0, "jax.result_info");
         });
}

} // namespace
} // namespace tercet::frontend::stablehlo

namespace tercet {

using namespace frontend::stablehlo;

void loadStableHlo(MLIRContext &context) {
  context.loadDialect<OpaqueDialect>();
}

bool isStableHlo(ModuleOp module) {
  return isFromJax(module) ||
         module
             .walk([](Operation *op) {
               return isa_and_present<OpaqueDialect>(op->getDialect())
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

OwningOpRef<ModuleOp>
importStableHlo(ModuleOp source,
                function_ref<FailureOr<func::FuncOp>(ModuleOp)> isolate) {
  bool byJax = isFromJax(source);
  SymbolTable symbols(source);
  if (source.walk([&](Operation *op) { return exposeCall(symbols, op); })
          .wasInterrupted())
    return nullptr;
  FailureOr<func::FuncOp> entry = isolate(source);
  return failed(entry) ? nullptr : importEntry(*entry, byJax);
}

} // namespace tercet
