#include "cli/commands/check/LayerCase.h"

#include "cli/commands/Json.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Program.h"
#include "formats/TensorFile.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet::cli {
namespace fs = std::filesystem;

static TypedAttr toAttribute(Type type, const reference::Scalar &value) {
  if (isa<FloatType>(type))
    return FloatAttr::get(type, value.real);
  return IntegerAttr::get(type, static_cast<int64_t>(value.integer));
}

/// The layer's kernel as an entry function. Its scalars and weights become
/// constants, and `inputs` gets the positions of the tensors that remain.
static OwningOpRef<ModuleOp> extractModel(check::Layer &layer,
                                          SmallVector<size_t> &inputs) {
  DispatchOp dispatch = layer.dispatch;
  OwningOpRef<ModuleOp> module = ModuleOp::create(dispatch.getLoc());
  auto entry = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                   dispatch, dispatch.getKernelAttr())
                   .clone();
  module->push_back(entry);
  entry.setName(kEntryName);
  entry.setPublic();
  entry->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  entry.removeArgAttrsAttr();
  entry.walk([](Operation *op) {
    if (isKernelOp(op))
      inlineRegion(op);
  });

  auto b = OpBuilder::atBlockBegin(&entry.front());
  llvm::BitVector bound(entry.getNumArguments());
  for (auto [position, argument] : llvm::enumerate(entry.getArguments())) {
    TypedAttr value;
    if (position >= layer.tensors.size())
      value = toAttribute(argument.getType(),
                          layer.scalars[position - layer.tensors.size()]);
    else if (check::isWeight(dispatch.getTensors()[position]))
      value = createConstant(cast<ShapedType>(argument.getType()),
                             layer.tensors[position].getBytes());
    if (!value) {
      inputs.push_back(position);
      continue;
    }
    Value(argument).replaceAllUsesWith(
        b.create<arith::ConstantOp>(entry.getLoc(), value));
    bound.set(position);
  }
  (void)entry.eraseArguments(bound);
  return module;
}

absl::Status writeLayerCase(check::Layer &layer, const std::string &about,
                            const fs::path &directory) {
  if (std::error_code error; fs::create_directories(directory, error), error)
    return absl::ErrnoToStatus(error.value(), "cannot create the directory " +
                                                  quote(directory.string()));
  SmallVector<size_t> positions;
  OwningOpRef<ModuleOp> module = extractModel(layer, positions);
  Json inputs = Json::array();
  for (size_t position : positions) {
    reference::Array &array = layer.tensors[position];
    const ElementType *type =
        findElementType(reference::getName(array.getType()));
    if (!type)
      return absl::UnimplementedError(
          "an operand has a type that no file holds");
    std::string name = absl::StrCat(inputs.size());
    std::string file = absl::StrCat(name, formats::getFileExtension(*type));
    ABSL_RETURN_IF_ERROR(
        formats::writeTensorFile(directory / file, array.lend(*type), name));
    inputs.push_back({{"file", file}});
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  ABSL_RETURN_IF_ERROR(os::AtomicFile::write(directory / "program.mlir", text,
                                             os::AtomicFile::Link::Replace));
  Json call = {{"inputs", inputs}};
  return os::AtomicFile::write(directory / "case.json",
                               formatJson({{"about", about},
                                           {"program", "program.mlir"},
                                           {"calls", Json::array({call})}}),
                               os::AtomicFile::Link::Replace);
}

} // namespace tercet::cli
