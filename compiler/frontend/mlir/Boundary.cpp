#include "compiler/frontend/mlir/Boundary.h"

#include "compiler/frontend/Legality.h"
#include "compiler/frontend/mlir/Annotations.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "runtime/abi/HostAbi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tercet {
namespace {

Type getSignless(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  return integer ? IntegerType::get(type.getContext(), integer.getWidth())
                 : type;
}

/// The tensor type by which a value of `type` crosses the boundary.
RankedTensorType getOuterType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isIndex())
    element = IntegerType::get(type.getContext(), 64);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(element) : RankedTensorType::get({}, element);
}

std::string explainIllegalBoundary(Type type) {
  if (!isa<RankedTensorType>(type) && !type.isIntOrIndexOrFloat())
    return explainIllegalType(type);
  RankedTensorType outer = getOuterType(type);
  Type element = getSignless(outer.getElementType());
  if (isBoundaryElementType(element))
    return explainIllegalType(outer.clone(element));
  return llvm::formatv("the element type {0} is not supported",
                       outer.getElementType());
}

/// Keeps the names and the placement that the program gives, and drops all
/// other attributes.
FailureOr<DictionaryAttr> describe(Location location, Type type,
                                   DictionaryAttr given, StringRef kind,
                                   size_t position) {
  auto error = [&] {
    return emitError(location) << kind << " " << position << ": ";
  };
  if (std::string reason = explainIllegalBoundary(type); !reason.empty())
    return error() << reason;
  Builder builder(location.getContext());
  int64_t rank = getOuterType(type).getRank();
  Attribute name = given ? given.get(kNameAttr) : nullptr;
  Attribute dims = given ? given.get(kDimsAttr) : nullptr;
  if (name && !isa<StringAttr>(name))
    return error() << kNameAttr << " must be a string";
  if (auto list = dyn_cast_if_present<ArrayAttr>(dims);
      dims && (!list || std::ssize(list) != rank ||
               !llvm::all_of(list, llvm::IsaPred<StringAttr>)))
    return error() << kDimsAttr << " must be a list of " << rank << " strings";

  NamedAttrList list;
  if (Attribute shard = given ? given.get(kShardAttr) : nullptr) {
    FailureOr<Sharding> sharding =
        readSharding(error, shard, given.get(kDeviceAttr), rank);
    if (failed(sharding))
      return failure();
    if (sharding->devices.size() > 1)
      list = sharding->addTo(builder.getContext(), {});
    else
      list.set(kDeviceAttr, builder.getI64IntegerAttr(sharding->devices[0]));
  } else if (Attribute attribute = given ? given.get(kDeviceAttr) : nullptr) {
    std::optional<int64_t> device = readDevice(attribute);
    if (!device)
      return error() << kDeviceAttr << " must be a device from 0 to "
                     << abi::kMaxDevices - 1;
    list.set(kDeviceAttr, builder.getI64IntegerAttr(*device));
  }
  list.set(kNameAttr,
           name ? name : builder.getStringAttr(kind + Twine(position)));
  list.set(kDimsAttr,
           dims ? dims : builder.getStrArrayAttr(SmallVector<StringRef>(rank)));
  Type element = getElementTypeOrSelf(type);
  if (isa<IntegerType>(element) && !element.isInteger(1) &&
      (element.isUnsignedInteger() || (given && given.contains(kUnsignedAttr))))
    list.set(kUnsignedAttr, builder.getUnitAttr());
  return list.getDictionary(builder.getContext());
}

FailureOr<SmallVector<DictionaryAttr>> describeAll(Location location,
                                                   TypeRange types,
                                                   ArrayAttr given,
                                                   StringRef kind) {
  SmallVector<DictionaryAttr> all;
  for (auto [position, type] : llvm::enumerate(types))
    all.push_back(
        describe(location, type,
                 given ? cast<DictionaryAttr>(given[position]) : nullptr, kind,
                 position)
            .value_or(nullptr));
  if (llvm::is_contained(all, nullptr))
    return failure();
  return all;
}

Value convert(ImplicitLocOpBuilder &builder, Value value, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    value = builder.create<tensor::ExtractOp>(value, ValueRange());
  if (Type element = getElementTypeOrSelf(type);
      element != getElementTypeOrSelf(value))
    value = builder.create<arith::IndexCastOp>(
        isa<TensorType>(value.getType()) ? type : element, value);
  if (value.getType() != type)
    value = builder.create<tensor::FromElementsOp>(type, value);
  return value;
}

} // namespace

LogicalResult normalizeBoundary(func::FuncOp entry) {
  auto inputs = describeAll(entry.getLoc(), entry.getArgumentTypes(),
                            entry.getArgAttrsAttr(), "input");
  auto outputs = describeAll(entry.getLoc(), entry.getResultTypes(),
                             entry.getResAttrsAttr(), "output");
  if (failed(inputs) || failed(outputs))
    return failure();

  Block &body = entry.front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(entry.getLoc(), &body);
  for (unsigned position = 0; position < body.getNumArguments(); ++position) {
    Type inner = body.getArgument(position).getType();
    Value outer =
        body.insertArgument(position, getOuterType(inner), entry.getLoc());
    body.getArgument(position + 1)
        .replaceAllUsesWith(convert(builder, outer, inner));
    body.eraseArgument(position + 1);
  }
  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    result.set(
        convert(builder, result.get(), getOuterType(result.get().getType())));

  entry->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  entry.setType(builder.getFunctionType(body.getArgumentTypes(),
                                        terminator->getOperandTypes()));
  entry.setAllArgAttrs(*inputs);
  entry.setAllResultAttrs(*outputs);
  return success();
}

void eraseSignedness(func::FuncOp entry) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](IntegerType type) { return getSignless(type); });
  replacer.addReplacement([](DenseIntElementsAttr attr) {
    return attr.bitcast(getSignless(attr.getElementType()));
  });
  replacer.addReplacement([](DenseResourceElementsAttr attr) {
    return DenseResourceElementsAttr::get(
        attr.getType().clone(getSignless(attr.getElementType())),
        attr.getRawHandle());
  });
  replacer.recursivelyReplaceElementsIn(entry, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  // The replacer does not reach attributes that are stored as properties.
  entry.walk([&](arith::ConstantOp op) {
    op.setValueAttr(cast<TypedAttr>(replacer.replace(op.getValue())));
  });
  entry.setType(cast<FunctionType>(replacer.replace(entry.getFunctionType())));
}

} // namespace tercet
