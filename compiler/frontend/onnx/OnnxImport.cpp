#include "compiler/frontend/onnx/OnnxImport.h"

#include "compiler/frontend/builder/Cleanup.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/BranchSearch.h"
#include "compiler/frontend/onnx/DeviceConfigurations.h"
#include "compiler/frontend/onnx/GraphImporter.h"
#include "compiler/frontend/onnx/ModelFile.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Whether a dimension's name is only an exporter's way to say "dynamic", as
/// "?", "-1" and "None" are.
bool isPlaceholder(StringRef name) {
  static constexpr StringRef kWords[] = {
      "-1",   "any",  "dyn",       "dynamic", "n/a",     "nan",
      "none", "null", "undefined", "unk",     "unknown", "variable"};
  return llvm::is_contained(kWords, name.trim().lower()) ||
         llvm::all_of(name, [](char character) {
           return llvm::isASCII(character) && !llvm::isAlnum(character);
         });
}

/// Builds the entry function around the lowered graph.
class EntryBuilder {
public:
  EntryBuilder(Builder &builder, ModuleOp module, const ImportOptions &options)
      : builder(builder), options(options) {
    builder.ir.setInsertionPointToEnd(module.getBody());
    entry = builder.ir.create<func::FuncOp>(kEntryName,
                                            builder.ir.getFunctionType({}, {}));
    builder.ir.setInsertionPointToEnd(entry.addEntryBlock());
  }

  /// An input that has an initializer is a constant: old models must list
  /// every weight as an input.
  FailureOr<llvm::StringMap<Tensor>> addInputs(const onnx::GraphProto &graph) {
    llvm::StringSet<> initializers;
    for (const onnx::TensorProto &initializer : graph.initializer())
      initializers.insert(initializer.name());
    llvm::StringMap<Tensor> inputs;
    for (const onnx::ValueInfoProto &info : graph.input()) {
      if (initializers.contains(info.name()))
        continue;
      FailureOr<Tensor> input = addInput(info);
      if (failed(input))
        return failure();
      if (info.name().empty() ||
          !inputs.try_emplace(info.name(), *input).second)
        return builder.error() << "the input name " << quote(info.name())
                               << " is empty or is given twice";
    }
    for (const std::string &name : options.freeDimensions)
      if (!declaredNames.contains(name))
        return builder.error() << "--free-dim names " << quote(name)
                               << ", but no input has such a dimension";
    return inputs;
  }

  LogicalResult addOutputs(const onnx::GraphProto &graph,
                           const Tensors &outputs) {
    SmallVector<Value> values;
    SmallVector<DictionaryAttr> attributes;
    for (auto [info, output] : llvm::zip_equal(graph.output(), outputs)) {
      const onnx::TypeProto::Tensor &declared = info.type().tensor_type();
      if (declared.elem_type() != 0) {
        std::string what = "output " + quote(info.name());
        FailureOr<Type> type =
            getElementType(builder.ir.getLoc(), declared.elem_type(), what);
        if (failed(type))
          return failure();
        if (*type != output.type)
          return builder.error()
                 << what << " is declared as " << getTypeName(*type)
                 << " but computed as " << getTypeName(output.type);
      }
      if (!output.isContainer()) {
        values.push_back(builder.materialize(output));
        attributes.push_back(describe(info, output));
        continue;
      }
      if (!output.members)
        return builder.error()
               << "output " << quote(info.name())
               << " is an empty optional, which a call cannot give";
      // A sequence is an output for each of its tensors.
      for (auto [i, member] : llvm::enumerate(*output.members)) {
        onnx::ValueInfoProto own;
        own.set_name(info.name() + "." + std::to_string(i));
        values.push_back(builder.materialize(member));
        attributes.push_back(describe(own, member));
      }
    }
    builder.ir.create<func::ReturnOp>(values);
    entry.setType(builder.ir.getFunctionType(entry.front().getArgumentTypes(),
                                             ValueRange(values).getTypes()));
    entry.setAllArgAttrs(inputAttributes);
    entry.setAllResultAttrs(attributes);
    return failure(builder.sizes.hasOverflowed());
  }

private:
  /// The name that says which sizes are equal to this one, or else "".
  StringRef getName(const onnx::TensorShapeProto::Dimension &dimension) const {
    const std::string &name = dimension.dim_param();
    if (isPlaceholder(name) || options.freeDimensions.contains(name))
      return "";
    return name;
  }

  FailureOr<Tensor> addInput(const onnx::ValueInfoProto &info) {
    std::string what = "input " + quote(info.name());
    if (!info.type().has_tensor_type())
      return builder.error()
             << what << " is not a tensor; a model cannot take a sequence, a "
             << "map, an optional or a sparse tensor";
    const onnx::TypeProto::Tensor &declared = info.type().tensor_type();
    FailureOr<Type> type =
        getElementType(builder.ir.getLoc(), declared.elem_type(), what);
    if (failed(type))
      return failure();
    if (!declared.has_shape())
      return builder.error() << what << " has no shape; declare its rank, with "
                             << "a name for each dynamic size";

    // Some exporters write -1 for a dynamic size.
    SmallVector<int64_t> shape;
    for (const auto &dimension : declared.shape().dim())
      shape.push_back(dimension.has_dim_value() && dimension.dim_value() >= 0
                          ? dimension.dim_value()
                          : ShapedType::kDynamic);
    Tensor input{.type = *type};
    input.value = entry.front().addArgument(
        RankedTensorType::get(shape, getSignless(*type)), builder.ir.getLoc());
    for (auto [axis, size, dimension] :
         llvm::enumerate(shape, declared.shape().dim())) {
      declaredNames.insert(dimension.dim_param());
      StringRef name = getName(dimension);
      if (size != ShapedType::kDynamic) {
        input.shape.emplace_back(size);
      } else if (auto known = symbols.find(name); known != symbols.end()) {
        input.shape.push_back(known->second);
      } else {
        input.shape.push_back(builder.sizes.define(
            builder.ir.create<tensor::DimOp>(input.value, axis)));
        if (!name.empty())
          symbols[name] = input.shape.back();
      }
    }
    if (failed(checkShape(builder, input, what)))
      return failure();
    inputAttributes.push_back(describe(info, input));
    return input;
  }

  /// A declared name is kept unless it is an input's and may be untrue.
  DictionaryAttr describe(const onnx::ValueInfoProto &info,
                          const Tensor &tensor) {
    const auto &declared = info.type().tensor_type().shape().dim();
    SmallVector<StringRef> names(tensor.getRank());
    if (std::ssize(names) == declared.size()) {
      for (auto [name, size, dimension] : llvm::zip_equal(
               names, builder.sizes.simplify(tensor.shape), declared)) {
        auto known = symbols.find(getName(dimension));
        if (!size.isConstant() &&
            (known == symbols.end() ||
             builder.sizes.simplify(known->second) == size))
          name = getName(dimension);
      }
    }
    NamedAttrList list;
    list.set(kNameAttr, builder.ir.getStringAttr(info.name()));
    list.set(kDimsAttr, builder.ir.getStrArrayAttr(names));
    if (tensor.type.isUnsignedInteger())
      list.set(kUnsignedAttr, builder.ir.getUnitAttr());
    return list.getDictionary(builder.ir.getContext());
  }

  Builder &builder;
  const ImportOptions &options;
  func::FuncOp entry;
  llvm::StringSet<> declaredNames;
  llvm::StringMap<Expr> symbols;
  SmallVector<DictionaryAttr> inputAttributes;
};

Imported importGraph(Builder &builder,
                     const std::shared_ptr<const onnx::ModelProto> &model,
                     StringRef path, const ImportOptions &options) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.ir.getLoc());
  EntryBuilder entry(builder, *module, options);
  FailureOr<llvm::StringMap<Tensor>> inputs = entry.addInputs(model->graph());
  if (failed(inputs))
    return {};
  FailureOr<Tensors> outputs =
      GraphImporter(builder, model, llvm::sys::path::parent_path(path),
                    chooseConfiguration(*model, options.devices))
          .lowerMainGraph(std::move(*inputs));
  if (failed(outputs) || failed(entry.addOutputs(model->graph(), *outputs)))
    return {};
  Imported imported{std::move(module)};
  for (auto [info, output] : llvm::zip_equal(model->graph().output(), *outputs))
    if (const auto &declared = info.type().tensor_type(); declared.has_shape())
      imported.unexpectedRanks +=
          declared.shape().dim_size() != std::ssize(output.shape);
  return imported;
}

} // namespace
} // namespace tercet::frontend

OwningOpRef<ModuleOp> tercet::importOnnx(StringRef path, MLIRContext &context,
                                         const ImportOptions &options) {
  using namespace frontend;
  std::shared_ptr<const onnx::ModelProto> model =
      readModel(path, context, options.exposesValues);
  if (!model)
    return nullptr;
  OwningOpRef<ModuleOp> module =
      searchBranches(context, [&](Branches &branches) {
        frontend::Builder builder(context, branches);
        return importGraph(builder, model, path, options);
      });
  if (module)
    eraseRedundantOps(*module);
  return module;
}
