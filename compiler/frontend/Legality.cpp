#include "compiler/frontend/Legality.h"

#include "compiler/frontend/ImportOptions.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet {
namespace {

bool isSupportedFloat(Type type) {
  return isa<Float4E2M1FNType, Float6E2M3FNType, Float6E3M2FNType,
             Float8E4M3FNType, Float8E4M3FNUZType, Float8E5M2Type,
             Float8E5M2FNUZType, Float8E8M0FNUType, Float16Type, BFloat16Type,
             Float32Type, Float64Type>(type);
}

bool isLegalOp(Operation *op) {
  if (isa<arith::ConstantOp, linalg::LinalgOp>(op))
    return true;
  if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
  return isa<ModuleOp, func::FuncOp, func::ReturnOp, affine::AffineApplyOp,
             affine::AffineMinOp, affine::AffineMaxOp, scf::IfOp, scf::ForOp,
             scf::WhileOp, scf::ConditionOp, scf::YieldOp, linalg::IndexOp,
             linalg::YieldOp, tensor::EmptyOp, tensor::DimOp, tensor::ExtractOp,
             tensor::FromElementsOp, tensor::CastOp, tensor::ExpandShapeOp,
             tensor::CollapseShapeOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp, tensor::InsertOp, tensor::PadOp,
             tensor::ConcatOp, tensor::SplatOp, tensor::GenerateOp,
             tensor::YieldOp, CheckIndexOp, RequireOp, ScatterOp, TransferOp,
             YieldOp>(op);
}

std::string explainIllegalConstant(ElementsAttr value) {
  if (isa<DenseIntOrFPElementsAttr>(value) || isLazy(value))
    return {};
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource)
    return "only dense and dense_resource constants are supported";
  DenseResourceElementsHandle handle = resource.getRawHandle();
  if (!handle.getBlob())
    return llvm::formatv("the file holds no data for the resource \"{0}\"",
                         handle.getKey());
  uint64_t bytes = getStorageBytes(value);
  if (size_t actual = handle.getBlob()->getData().size(); bytes != actual)
    return llvm::formatv("the resource \"{0}\" has {1} bytes; expected {2}",
                         handle.getKey(), actual, bytes);
  return {};
}

std::string explainIllegalOp(Operation *op) {
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return llvm::formatv("{0} takes a scale of f8E8M0FNU or of 16 bits or "
                         "more, not {1}; extend and multiply instead",
                         op->getName(), op->getOperand(1).getType());
  // An importer that splits a model builds collectives, and a user does not.
  bool isOwnCollective =
      isa<CollectiveOp>(op) &&
      op->getParentOfType<ModuleOp>()->hasAttr(kAlreadySplitAttr);
  if (!isLegalOp(op) && !isOwnCollective)
    return llvm::formatv("the op {0} is not supported", op->getName());
  auto types = llvm::to_vector(op->getResultTypes());
  for (Region &region : op->getRegions())
    llvm::append_range(types, region.getArgumentTypes());
  for (Type type : types)
    if (std::string reason = explainIllegalType(type); !reason.empty())
      return reason;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (auto value = dyn_cast<ElementsAttr>(constant.getValue()))
      return explainIllegalConstant(value);
  return {};
}

} // namespace

bool isBoundaryElementType(Type type) {
  return isSupportedFloat(type) ||
         (type.isSignlessInteger() &&
          llvm::is_contained({1U, 2U, 4U, 8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth()));
}

std::string explainIllegalType(Type type) {
  if (isa<UnrankedTensorType>(type))
    return llvm::formatv("{0} is not supported: give the tensor a rank", type);
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    if (tensor.getRank() > kMaxRank)
      return llvm::formatv("rank {0} is past the limit of {1}",
                           tensor.getRank(), kMaxRank);
    if (tensor.getEncoding())
      return llvm::formatv("{0} is not supported: it has an encoding", type);
    // TOSA accumulates 16-bit products in i48.
    Type element = tensor.getElementType();
    if (!isBoundaryElementType(element) && !element.isIndex() &&
        !element.isSignlessInteger(48))
      return llvm::formatv("the element type {0} is not supported", element);
    if (!countStaticBytes(tensor.getShape(), element))
      return llvm::formatv("the size of {0} overflows 64 bits", type);
    return {};
  }
  if (isSupportedFloat(type) || type.isIndex() ||
      (type.isSignlessInteger() && type.getIntOrFloatBitWidth() > 0 &&
       type.getIntOrFloatBitWidth() <= 128))
    return {};
  return llvm::formatv("the type {0} is not supported", type);
}

LogicalResult checkLegality(ModuleOp module) {
  // One source op may have been lowered to many that are wrong in the same way.
  llvm::StringSet<> reported;
  module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    std::string reason = explainIllegalOp(op);
    if (reason.empty())
      return WalkResult::advance();
    if (reported.insert(describeLocation(op->getLoc()) + reason).second)
      emitError(op->getLoc(), reason);
    return WalkResult::skip();
  });
  return success(reported.empty());
}

} // namespace tercet
