#include "compiler/frontend/Signature.h"

#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet {
namespace {

using artifact::Parameter;

Parameter describe(Type type, DictionaryAttr attributes) {
  if (!attributes)
    attributes = DictionaryAttr::get(type.getContext());
  auto tensor = cast<RankedTensorType>(type);
  Parameter parameter;
  if (auto name = attributes.getAs<StringAttr>(kNameAttr))
    parameter.name = name.str();

  llvm::raw_string_ostream(parameter.elementType) << tensor.getElementType();
  if (tensor.getElementType().isInteger(1))
    parameter.elementType = "bool";
  else if (attributes.contains(kUnsignedAttr))
    parameter.elementType[0] = 'u';

  auto names = attributes.getAs<ArrayAttr>(kDimsAttr);
  for (auto [dimension, size] : llvm::enumerate(tensor.getShape())) {
    if (ShapedType::isDynamic(size))
      parameter.shape.push_back(
          {std::nullopt,
           names ? cast<StringAttr>(names[dimension]).str() : ""});
    else
      parameter.shape.push_back({size, ""});
  }
  return parameter;
}

/// A name comes before a position.
Parameter *find(std::vector<Parameter> &parameters, const std::string &key) {
  auto named = std::ranges::find(parameters, key, &Parameter::name);
  if (named != parameters.end())
    return &*named;
  size_t position = 0;
  return llvm::to_integer(key, position, 10) && position < parameters.size()
             ? &parameters[position]
             : nullptr;
}

bool mayHaveSameShape(const Parameter &x, const Parameter &y) {
  return std::ranges::equal(x.shape, y.shape, [](const auto &p, const auto &q) {
    return !p.size || !q.size || p.size == q.size;
  });
}

} // namespace

LogicalResult describeSignature(func::FuncOp entry,
                                const CompileOptions &options,
                                artifact::Contents &contents) {
  for (auto [position, type] : llvm::enumerate(entry.getArgumentTypes()))
    contents.inputs.push_back(describe(type, entry.getArgAttrDict(position)));
  for (auto [position, type] : llvm::enumerate(entry.getResultTypes()))
    contents.outputs.push_back(
        describe(type, entry.getResultAttrDict(position)));

  auto donations = options.donations;
  for (auto [position, input] : llvm::enumerate(contents.inputs))
    if (entry.getArgAttr(position, kUpdatedAttr))
      donations.emplace_back(input.name, input.name);
  for (const auto &[from, to] : donations) {
    auto refuse = [&](StringRef reason) {
      return emitError(UnknownLoc::get(entry.getContext()), "cannot donate '")
             << from << "' to '" << to << "': " << reason;
    };
    Parameter *input = find(contents.inputs, from);
    Parameter *output = find(contents.outputs, to);
    if (!input)
      return refuse("there is no such input");
    if (!output)
      return refuse("there is no such output");
    if (input->elementType != output->elementType ||
        !mayHaveSameShape(*input, *output))
      return refuse("their types or shapes differ");
    int64_t position = output - contents.outputs.data();
    if (input->donatedTo ||
        llvm::any_of(contents.inputs, [&](const Parameter &other) {
          return other.donatedTo == position;
        }))
      return refuse("one of them is in another donation");
    input->donatedTo = position;
  }
  return success();
}

} // namespace tercet
