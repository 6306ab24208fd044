#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sites.h"
#include "compiler/ir/Sizes.h"
#include "compiler/schedule/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_CONVERTTOBUFFERS
#include "compiler/schedule/Passes.h.inc"

namespace {

RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

/// A program on one device has no such attributes.
int64_t toDevice(Attribute attribute) {
  return attribute ? cast<IntegerAttr>(attribute).getInt() : 0;
}

/// Of an argument or a result. One that is not sharded has one shard.
Sharding getSharding(Value tensor, DictionaryAttr attributes) {
  if (std::optional<Sharding> sharding = Sharding::get(attributes))
    return *sharding;
  return {SmallVector<int64_t>(typeOf(tensor).getRank(), 1),
          {toDevice(attributes ? attributes.get(kDeviceAttr) : nullptr)}};
}

/// Rebuilds a function's ops at the builder. Control flow passes a tensor as
/// its buffer followed by its dynamic sizes.
class Converter {
public:
  Converter(Builder &b, ModuleOp module)
      : b(b), kernels(module), bufferType(b.getType<BufferType>()) {}

  LogicalResult convertFunction(func::FuncOp function) {
    int64_t position = 0;
    for (BlockArgument input : function.getArguments()) {
      Sharding sharding =
          getSharding(input, function.getArgAttrDict(input.getArgNumber()));
      int64_t first = position;
      for (int64_t device : sharding.devices)
        shards[input].push_back(b.create<InputOp>(position++, device));
      if (sharding.devices.size() == 1)
        buffers[input] = shards[input].front();
      // A size is the sum of those of the shards along its dimension.
      int64_t stride = position - first;
      for (auto [dimension, extent, parts] :
           llvm::enumerate(typeOf(input).getShape(), sharding.parts)) {
        stride /= parts;
        Index size(b, std::max<int64_t>(extent, 0));
        for (int64_t part = 0; ShapedType::isDynamic(extent) && part < parts;
             ++part)
          size = size +
                 Value(b.create<InputSizeOp>(first + part * stride, dimension));
        sizes[input].push_back(size);
      }
    }
    return convertBlock(function.front());
  }

private:
  LogicalResult convertBlock(Block &block) {
    return success(llvm::all_of(block, [&](Operation &op) {
      b.setLoc(op.getLoc());
      return succeeded(convert(&op));
    }));
  }

  LogicalResult convert(Operation *operation) {
    auto isTensor = llvm::IsaPred<TensorType>;
    if (auto op = dyn_cast<arith::ConstantOp>(operation);
        op && isTensor(op.getType())) {
      if (!hasContents(cast<ElementsAttr>(op.getValue())))
        return op.emitError(
            "the data of this constant is missing or cut short");
      bindSizes(op, {});
      return success();
    }
    if (auto op = dyn_cast<DispatchOp>(operation))
      for (Type type : op.getScalars().getTypes())
        if (getStorageBits(type) > 64)
          return op.emitError("a scalar of type ")
                 << type
                 << " is too wide to be used in the body of a linalg op";
    if (isa<scf::SCFDialect>(operation->getDialect()))
      return convertControlFlow(operation);
    if (llvm::none_of(operation->getOperandTypes(), isTensor) &&
        llvm::none_of(operation->getResultTypes(), isTensor)) {
      b.clone(*operation, scalars);
      return success();
    }
    return TypeSwitch<Operation *, LogicalResult>(operation)
        .Case<CollectiveOp, DispatchOp, JoinShardsOp, ShardOp, TransferOp,
              arith::SelectOp, func::ReturnOp, tensor::CastOp,
              tensor::CollapseShapeOp, tensor::DimOp, tensor::EmptyOp,
              tensor::ExpandShapeOp, tensor::ExtractOp>([&](auto op) {
          convertOp(op);
          return success();
        })
        .Default([](Operation *op) {
          return op->emitError("cannot run ") << op->getName() << " on tensors";
        });
  }

  Values lookup(ValueRange values) {
    return llvm::map_to_vector(values,
                               [&](Value v) { return scalars.lookup(v); });
  }

  /// Takes the dynamic sizes of `tensor` from the front of `dynamic`.
  ValueRange bindSizes(Value tensor, ValueRange dynamic) {
    SmallVector<Index> all;
    for (int64_t size : typeOf(tensor).getShape()) {
      if (ShapedType::isDynamic(size)) {
        all.emplace_back(b, dynamic.front());
        dynamic = dynamic.drop_front();
      } else {
        all.emplace_back(b, size);
      }
    }
    sizes[tensor] = all;
    return dynamic;
  }

  Values allSizes(Value tensor) {
    return {sizes[tensor].begin(), sizes[tensor].end()};
  }

  Values dynamicSizes(Value tensor) {
    Values dynamic;
    for (auto [extent, size] :
         llvm::zip(typeOf(tensor).getShape(), sizes[tensor]))
      if (ShapedType::isDynamic(extent))
        dynamic.push_back(size);
    return dynamic;
  }

  Value allocate(Value tensor) {
    return b.create<AllocateOp>(getStorageBits(typeOf(tensor).getElementType()),
                                allSizes(tensor));
  }

  Value getBuffer(Value tensor) {
    if (auto constant = tensor.getDefiningOp<arith::ConstantOp>())
      return b.create<WeightOp>(cast<ElementsAttr>(constant.getValue()),
                                IntegerAttr());
    if (tensor.getDefiningOp<tensor::EmptyOp>())
      return allocate(tensor);
    return buffers.at(tensor);
  }

  void convertOp(tensor::EmptyOp op) {
    bindSizes(op, lookup(op.getDynamicSizes()));
  }

  void bindView(Value view, Value source) {
    Value buffer = getBuffer(source);
    buffers[view] = buffer;
  }

  void convertOp(tensor::CastOp op) {
    bindView(op, op.getSource());
    SmallVector<Index> same = sizes[op.getSource()];
    sizes[op] = same;
  }

  void convertOp(TransferOp op) {
    Value source = getBuffer(op.getSource());
    buffers[op] =
        b.create<SendOp>(source, op.getDevice(), op.getPull(), op.getType());
    SmallVector<Index> same = sizes[op.getSource()];
    sizes[op] = same;
  }

  void convertOp(CollectiveOp op) {
    Values sources = llvm::map_to_vector(
        op.getSources(), [&](Value source) { return getBuffer(source); });
    RankedTensorType type = typeOf(op.getResult(0));
    auto exchange = b.create<ExchangeOp>(
        ValueRange(sources).getTypes(), op.getKind(), sources, op.getDevices(),
        op.getPull(), type.clone(type.getShape().drop_front()));
    SmallVector<Index> all = sizes[op.getSources().front()];
    if (!CollectiveOp::scatters(op.getKind()))
      all.insert(all.begin(), Index(b, std::ssize(sources)));
    for (auto [stack, buffer] :
         llvm::zip_equal(op.getStacks(), exchange.getBuffers())) {
      buffers[stack] = buffer;
      sizes[stack] = all;
    }
  }

  void convertOp(ShardOp op) {
    buffers[op] = shards[op.getWhole()][op.getNumber()];
    for (Value size : lookup(op.getSizes()))
      sizes[op].emplace_back(b, size);
  }

  /// Only the return uses it, and takes its shards.
  void convertOp(JoinShardsOp) {}

  void convertOp(tensor::ExpandShapeOp op) {
    bindView(op, op.getSrc());
    for (OpFoldResult size : op.getMixedOutputShape())
      sizes[op].push_back(Index::get(
          b, isa<Value>(size) ? scalars.lookup(cast<Value>(size)) : size));
  }

  void convertOp(tensor::CollapseShapeOp op) {
    bindView(op, op.getSrc());
    SmallVector<Index> source = sizes[op.getSrc()];
    for (const ReassociationIndices &group : op.getReassociationIndices())
      sizes[op].push_back(
          product(b, ArrayRef(source).slice(group[0], group.size())));
  }

  void convertOp(tensor::DimOp op) {
    scalars.map(
        op.getResult(),
        Value(sizes[op.getSource()][op.getConstantIndex().value_or(0)]));
  }

  void convertOp(tensor::ExtractOp op) {
    Index element(b, 0);
    for (auto [index, size] :
         llvm::zip(lookup(op.getIndices()), sizes[op.getTensor()]))
      element = element * size + index;
    Value buffer = getBuffer(op.getTensor());
    if (int64_t bits = getStorageBits(op.getType());
        bits <= 8 && !op.getType().isInteger(1)) {
      int64_t perByte = 8 / bits;
      Value word =
          toWord(b, b.create<ReadOp>(b.getI8Type(), buffer, element / perByte));
      word = b.createOrFold<arith::ShRUIOp>(
          word, toWord(b, element % perByte * bits));
      scalars.map(op.getResult(), fromWord(b, word, op.getType()));
      return;
    }
    Value stored =
        b.create<ReadOp>(getStorageType(op.getType()), buffer, element);
    scalars.map(op.getResult(), fromStorage(b, stored, op.getType()));
  }

  void convertOp(arith::SelectOp op) {
    Value result = op.getResult();
    bind(result,
         branch(
             b, scalars.lookup(op.getCondition()), expand(TypeRange(result)),
             [&] { return expand(ValueRange(op.getTrueValue())); },
             [&] { return expand(ValueRange(op.getFalseValue())); }));
  }

  void convertOp(DispatchOp op) {
    Values operands;
    Values words;
    for (Value tensor : op.getTensors()) {
      operands.push_back(getBuffer(tensor));
      for (Value size : dynamicSizes(tensor))
        words.push_back(toWord(b, size));
    }
    for (Value scalar : lookup(op.getScalars()))
      words.push_back(toWord(b, scalar));

    Values resultSizes = lookup(op.getSizes());
    ValueRange remaining = resultSizes;
    SmallVector<int32_t> writes;
    for (auto [result, tied] : llvm::zip(op.getResults(), op.getTied())) {
      writes.push_back(
          static_cast<int32_t>(tied == -1 ? std::ssize(operands) : tied));
      remaining = bindSizes(result, remaining);
      if (tied == -1)
        buffers[result] = operands.emplace_back(allocate(result));
      else
        buffers[result] = operands[tied] =
            b.create<MakeWritableOp>(operands[tied]);
    }
    auto launch = [&] {
      auto made = b.create<LaunchOp>(op.getKernel(), operands, words, writes,
                                     toDevice(op->getAttr(kDeviceAttr)));
      for (StringRef name : {kBlamedAttr, kSiteAttr})
        if (Attribute attribute = op->getAttr(name))
          made->setAttr(name, attribute);
    };
    if (Operation *kernel = kernels.lookup(op.getKernel());
        kernel && kernel->hasAttr(kChecksFirstAttr)) {
      words.push_back(toWord(b, Index(b, 1)));
      launch();
      words.back() = toWord(b, Index(b, 0));
    }
    launch();
  }

  void convertOp(func::ReturnOp op) {
    int64_t position = 0;
    for (auto [number, result] : llvm::enumerate(op.getOperands())) {
      Sharding sharding =
          getSharding(result, op.getParentOp().getResultAttrDict(number));
      auto join = result.getDefiningOp<JoinShardsOp>();
      Values tensors = join ? Values(join.getShards()) : Values{result};
      for (auto [tensor, device] : llvm::zip_equal(tensors, sharding.devices)) {
        Value buffer = getBuffer(tensor);
        b.create<OutputOp>(position++, buffer, allSizes(tensor), device);
      }
    }
    b.create<func::ReturnOp>();
  }

  SmallVector<Type> expand(TypeRange types) {
    SmallVector<Type> expanded;
    for (Type type : types) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      expanded.push_back(tensor ? bufferType : type);
      expanded.append(tensor ? tensor.getNumDynamicDims() : 0,
                      b.getIndexType());
    }
    return expanded;
  }

  Values expand(ValueRange values) {
    Values expanded;
    for (Value value : values) {
      if (isa<TensorType>(value.getType())) {
        expanded.push_back(getBuffer(value));
        llvm::append_range(expanded, dynamicSizes(value));
      } else {
        expanded.push_back(scalars.lookup(value));
      }
    }
    return expanded;
  }

  void bind(ValueRange values, ValueRange expanded) {
    for (Value value : values) {
      Value first = expanded.front();
      expanded = expanded.drop_front();
      if (isa<TensorType>(value.getType())) {
        buffers[value] = first;
        expanded = bindSizes(value, expanded);
      } else {
        scalars.map(value, first);
      }
    }
  }

  LogicalResult convertControlFlow(Operation *op) {
    OperationState state(
        op->getLoc(), op->getName(), expand(ValueRange(op->getOperands())),
        expand(TypeRange(op->getResultTypes())), op->getAttrs());
    for (unsigned i = 0; i < op->getNumRegions(); ++i)
      state.addRegion();
    Operation *converted = b.OpBuilder::create(state);
    for (auto [from, to] : llvm::zip(op->getRegions(), converted->getRegions()))
      for (Block &block : from) {
        OpBuilder::InsertionGuard guard(b);
        SmallVector<Type> types = expand(TypeRange(block.getArgumentTypes()));
        Block *body =
            b.createBlock(&to, to.end(), types,
                          SmallVector<Location>(types.size(), op->getLoc()));
        bind(block.getArguments(), body->getArguments());
        if (failed(convertBlock(block)))
          return failure();
      }
    bind(op->getResults(), converted->getResults());
    return success();
  }

  Builder &b;
  SymbolTable kernels;
  Type bufferType;
  IRMapping scalars;
  DenseMap<Value, Value> buffers;
  /// Those of each argument.
  DenseMap<Value, Values> shards;
  DenseMap<Value, SmallVector<Index>> sizes;
};

struct ConvertToBuffers : impl::ConvertToBuffersBase<ConvertToBuffers> {
  void runOnOperation() override {
    auto entry = getOperation().lookupSymbol<func::FuncOp>(kEntryName);
    Builder b(entry.getLoc(), entry);
    Converter converter(b, getOperation());
    auto host = b.create<func::FuncOp>(kEntryName, b.getFunctionType({}, {}));
    b.setInsertionPointToStart(host.addEntryBlock());
    if (failed(converter.convertFunction(entry)))
      return signalPassFailure();
    entry.erase();
  }
};

} // namespace
} // namespace tercet
