#include "compiler/ir/Ops.h"

#include "runtime/abi/HostAbi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "compiler/ir/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/ir/Types.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/ir/Ops.cpp.inc"

namespace tercet {
namespace {

struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void TercetDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "compiler/ir/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "compiler/ir/Ops.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

Operation *TercetDialect::materializeConstant(OpBuilder &builder,
                                              Attribute value, Type type,
                                              Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

LogicalResult RequireOp::verify() {
  if (getValues().size() > abi::Failure::kMaxValues)
    return emitOpError("takes at most ")
           << abi::Failure::kMaxValues << " values";
  if (getMessage().count("{}") != getValues().size())
    return emitOpError("needs one {} in its message for each value");
  return success();
}

LogicalResult RequireOp::canonicalize(RequireOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

OpFoldResult CheckIndexOp::fold(FoldAdaptor adaptor) {
  auto index = dyn_cast_if_present<IntegerAttr>(adaptor.getIndex());
  auto size = dyn_cast_if_present<IntegerAttr>(adaptor.getSize());
  if (!index || !size || size.getInt() < 0)
    return {};
  int64_t value = index.getInt();
  if (getWrap() && value < 0)
    value += size.getInt();
  if (value < 0 || value >= size.getInt())
    return {};
  return IntegerAttr::get(getType(), value);
}

LogicalResult TransferOp::verify() {
  if (getDevice() >= abi::kMaxDevices)
    return emitOpError("needs a device from 0 to ") << abi::kMaxDevices - 1;
  return success();
}

LogicalResult CollectiveOp::verify() {
  ArrayRef<int64_t> devices = getDevices();
  if (!scatters(getKind()) && getKind() != "all-gather" &&
      getKind() != "all-reduce")
    return emitOpError("has an unknown kind");
  if (devices.size() < 2 || devices.size() != getSources().size() ||
      devices.size() != getStacks().size() ||
      llvm::any_of(devices, [&](int64_t device) {
        return llvm::count(devices, device) > 1;
      }))
    return emitOpError(
        "needs a source and a result for each of two or more distinct devices");
  auto source = cast<RankedTensorType>(getSources().front().getType());
  SmallVector<int64_t> shape(source.getShape());
  if (!scatters(getKind()))
    shape.insert(shape.begin(), std::ssize(devices));
  if (!llvm::all_equal(getSources().getTypes()) ||
      !llvm::all_equal(getResultTypes()) || getType(0) != source.clone(shape) ||
      shape.empty() || shape[0] != std::ssize(devices))
    return emitOpError(
        "needs sources of one type, and results with a row for each device");
  return success();
}

LogicalResult DispatchOp::verify() {
  if (getTied().size() != getNumResults())
    return emitOpError("needs one entry of `tied` for each result");
  size_t dynamicSizes = 0;
  for (auto [type, tied] : llvm::zip(getResultTypes(), getTied())) {
    dynamicSizes += cast<RankedTensorType>(type).getNumDynamicDims();
    if (tied != -1 && (static_cast<size_t>(tied) >= getTensors().size() ||
                       getTensors()[tied].getType() != type))
      return emitOpError("ties a result to no operand of its type");
  }
  if (dynamicSizes != getSizes().size())
    return emitOpError("needs one size for each dynamic result dimension");
  return success();
}

bool holdsCheck(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return isa<CheckIndexOp, RequireOp>(step) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace tercet
