#include "backends/vulkan/codegen/lower/Passes.h"
#include "backends/vulkan/codegen/lower/Rebuilder.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_SCALARIZE
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

ArrayRef<int64_t> getShape(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getShape() : ArrayRef<int64_t>();
}

int64_t countElements(Type type) { return computeProduct(getShape(type)); }

/// Where each element of a part lies in the whole. The part's dimensions are
/// the last ones, and `offsets` are for the first.
SmallVector<int64_t> locate(ArrayRef<int64_t> part, ArrayRef<int64_t> whole,
                            ArrayRef<int64_t> offsets) {
  SmallVector<int64_t> strides = computeStrides(whole), positions = {0};
  for (auto [offset, stride] : llvm::zip(offsets, strides))
    positions[0] += offset * stride;
  for (auto [size, stride] :
       llvm::zip(part, ArrayRef(strides).take_back(part.size()))) {
    SmallVector<int64_t> finer;
    for (int64_t position : positions)
      for (int64_t i = 0; i < size; ++i)
        finer.push_back(position + i * stride);
    positions = std::move(finer);
  }
  return positions;
}

SmallVector<int64_t> toIntegers(ArrayAttr array) {
  return extractFromIntegerArrayAttr<int64_t>(array);
}

class Scalarizer final : public Rebuilder {
public:
  using Rebuilder::Rebuilder;

private:
  SmallVector<Type> convert(Type type) override {
    auto vector = dyn_cast<VectorType>(type);
    return SmallVector<Type>(vector ? vector.getNumElements() : 1,
                             vector ? vector.getElementType() : type);
  }

  std::optional<Values> rebuild(Operation *op) override {
    if (isa<vector::VectorDialect>(op->getDialect()) && !isa<vector::FMAOp>(op))
      return move(op);
    if (op->getNumResults() == 0 ||
        !isa<VectorType>(op->getResult(0).getType()))
      return std::nullopt;
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return llvm::map_to_vector(
          cast<DenseElementsAttr>(constant.getValue()).getValues<Attribute>(),
          [&](Attribute element) -> Value {
            return b.create<arith::ConstantOp>(cast<TypedAttr>(element));
          });
    if (op->getNumRegions() > 0)
      return std::nullopt;
    return mapElements(op);
  }

  Values mapElements(Operation *op) {
    int64_t count = countElements(op->getResult(0).getType());
    SmallVector<Type> types =
        llvm::map_to_vector(op->getResultTypes(), [](Type type) {
          return getElementTypeOrSelf(type);
        });
    Values results(count * types.size());
    for (int64_t i = 0; i < count; ++i) {
      Values operands = llvm::map_to_vector(op->getOperands(), [&](Value old) {
        return get(old)[isa<VectorType>(old.getType()) ? i : 0];
      });
      // That of a tile is the device's own.
      Values computed = isa<vector::FMAOp>(op)
                            ? Values{b.create<spirv::GLFmaOp>(types, operands)}
                            : buildLike(op, operands, types);
      for (auto [position, value] : llvm::enumerate(computed))
        results[position * count + i] = value;
    }
    return results;
  }

  Values pick(Value whole, Type part, ArrayRef<int64_t> offsets) {
    return llvm::map_to_vector(
        locate(getShape(part), getShape(whole.getType()), offsets),
        [&](int64_t position) { return get(whole)[position]; });
  }

  Values put(Value whole, Value part, ArrayRef<int64_t> offsets) {
    Values elements(get(whole));
    for (auto [position, element] :
         llvm::zip(locate(getShape(part.getType()), getShape(whole.getType()),
                          offsets),
                   get(part)))
      elements[position] = element;
    return elements;
  }

  /// A position that is not constant is one in a single dimension.
  Value selectAt(Value position, size_t candidate, Value there,
                 Value otherwise) {
    return b.createOrFold<arith::SelectOp>(
        Index(b, get(position)[0]).equals(static_cast<int64_t>(candidate)),
        there, otherwise);
  }

  Values move(Operation *operation) {
    Values all;
    for (Value operand : operation->getOperands())
      llvm::append_range(all, get(operand));
    return TypeSwitch<Operation *, Values>(operation)
        .Case<vector::FromElementsOp, vector::ShapeCastOp>(
            [&](auto) { return all; })
        // Only leading dimensions are ever added.
        .Case<vector::BroadcastOp, vector::SplatOp>([&](auto op) {
          for (size_t i = 0; std::ssize(all) < countElements(op.getType()); ++i)
            all.push_back(Value(all[i]));
          return all;
        })
        .Case([&](vector::ExtractOp op) {
          if (!op.hasDynamicPosition())
            return pick(op.getVector(), op.getType(), op.getStaticPosition());
          Value chosen = all[0];
          for (auto [i, element] : llvm::enumerate(get(op.getVector())))
            chosen = selectAt(op.getDynamicPosition()[0], i, element, chosen);
          return Values{chosen};
        })
        .Case([&](vector::InsertOp op) {
          if (!op.hasDynamicPosition())
            return put(op.getDest(), op.getValueToStore(),
                       op.getStaticPosition());
          Values elements(get(op.getDest()));
          for (auto [i, element] : llvm::enumerate(elements))
            element = selectAt(op.getDynamicPosition()[0], i, all[0], element);
          return elements;
        })
        .Case([&](vector::ExtractStridedSliceOp op) {
          return pick(op.getVector(), op.getType(),
                      toIntegers(op.getOffsets()));
        })
        .Case([&](vector::InsertStridedSliceOp op) {
          return put(op.getDest(), op.getValueToStore(),
                     toIntegers(op.getOffsets()));
        })
        .Case<vector::InterleaveOp, vector::DeinterleaveOp>([&](auto op) {
          Values moved(all.size());
          for (size_t i = 0; i < all.size(); ++i) {
            size_t apart = i / 2 + i % 2 * all.size() / 2;
            if (std::is_same_v<decltype(op), vector::InterleaveOp>)
              moved[i] = all[apart];
            else
              moved[apart] = all[i];
          }
          return moved;
        })
        .Case([&](vector::ReductionOp op) {
          Value total = all[0];
          for (Value element : llvm::drop_begin(all))
            total = vector::makeArithReduction(b, b.getLoc(), op.getKind(),
                                               total, element);
          return Values{total};
        })
        .Default([&](Operation *op) {
          op->emitOpError("has no scalar form");
          hasFailed = true;
          return Values(convert(op->getResult(0).getType()).size(), all[0]);
        });
  }
};

struct Scalarize : impl::ScalarizeBase<Scalarize> {
  void runOnOperation() override {
    if (failed(Scalarizer(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet::vulkan
