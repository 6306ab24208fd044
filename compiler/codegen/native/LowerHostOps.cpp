#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/codegen/native/Strings.h"
#include "compiler/codegen/native/Words.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sites.h"
#include "runtime/abi/HostAbi.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_LOWERHOSTOPS
#include "compiler/codegen/native/Passes.h.inc"

namespace {

using abi::HostTable;

class HostLowering {
public:
  explicit HostLowering(func::FuncOp entry)
      : b(Builder::atBlockBegin(entry.getLoc(), &entry.front())),
        pointer(b.getType<LLVM::LLVMPointerType>()) {
    entry.setName(abi::kHostEntryName);
    entry.setType(
        b.getFunctionType({pointer, pointer, pointer}, b.getI1Type()));
    table = entry.front().addArgument(pointer, entry.getLoc());
    call = entry.front().addArgument(pointer, entry.getLoc());
    entry.front().addArgument(pointer, entry.getLoc());

    // One array serves for the arguments of every call.
    int64_t words = 1;
    entry.walk([&](Operation *op) {
      words = std::max<int64_t>(words, op->getNumOperands());
    });
    array = b.create<LLVM::AllocaOp>(pointer, b.getI64Type(), word(words));
  }

  /// Leaves the region's ops in line, between the calls that begin and end it.
  void unwrap(ExecuteOp op) {
    b.setInsertionPoint(op);
    b.setLoc(op.getLoc());
    Values after = flatten(op->getNumOperands() ? op->getOperand(0) : Value());
    storeWords(b, array, after);
    invokeForEffect(offsetof(HostTable, beginRegion),
                    {word(abi::getQueue(op.getDevice(), op.getCopies())),
                     word(after.size()), array});
    Operation *last = op.getBody()->getTerminator();
    op.getBuffers().replaceAllUsesWith(last->getOperands());
    last->erase();
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           op.getBody()->getOperations());
    bool isAwaited = !op.getDone().use_empty();
    invokeForEffect(offsetof(HostTable, endRegion),
                    isAwaited ? array : b.create<LLVM::ZeroOp>(pointer));
    if (isAwaited)
      op.getDone().replaceAllUsesWith(loadWord(b, b.getI64Type(), array, 0));
    op.erase();
  }

  void lower(Operation *operation) {
    b.setInsertionPoint(operation);
    b.setLoc(operation->getLoc());
    TypeSwitch<Operation *>(operation)
        .Case<AllocateOp, AwaitOp, ExchangeOp, InputOp, InputSizeOp, LaunchOp,
              MakeWritableOp, OutputOp, ReadOp, ReleaseOp, RetainOp, SendOp,
              WeightOp, func::ReturnOp>([&](auto op) {
          if (Value result = lowerOp(op))
            op->getResult(0).replaceAllUsesWith(result);
          op.erase();
        })
        .Case([&](arith::MulIOp op) { checkProduct(op); });
  }

private:
  Value word(size_t value) {
    return b.create<arith::ConstantOp>(
        b.getI64IntegerAttr(static_cast<int64_t>(value)));
  }

  Value invoke(size_t offset, Type result, ValueRange arguments) {
    Values operands = {loadWord(b, pointer, table, offset / sizeof(void *)),
                       call};
    llvm::append_range(operands, arguments);
    auto type = LLVM::LLVMFunctionType::get(
        result ? result : b.getType<LLVM::LLVMVoidType>(),
        llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
    return b.create<LLVM::CallOp>(type, operands).getResult();
  }

  /// These two return from the program if the entry fails.
  Value invokeForBuffer(size_t offset, ValueRange arguments) {
    Value buffer = invoke(offset, pointer, arguments);
    b.create<RequireOp>(b.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, buffer,
                                               b.create<LLVM::ZeroOp>(pointer)),
                        "", ValueRange());
    return buffer;
  }
  Value invokeForEffect(size_t offset, ValueRange arguments) {
    b.create<RequireOp>(invoke(offset, b.getI1Type(), arguments), "",
                        ValueRange());
    return {};
  }

  Value pass(ValueRange sizes) {
    storeWords(b, array, llvm::map_to_vector(sizes, [&](Value size) {
                 return toWord(b, size);
               }));
    return array;
  }

  /// A join is the list of its timepoints.
  static Values flatten(Value timepoint) {
    if (!timepoint)
      return {};
    Operation *join = timepoint.getDefiningOp<JoinOp>();
    if (!join)
      return {timepoint};
    Values all;
    for (Value each : join->getOperands())
      llvm::append_range(all, flatten(each));
    return all;
  }

  Value lowerOp(AwaitOp op) {
    Values all = flatten(op->getOperand(0));
    storeWords(b, array, all);
    return invokeForEffect(offsetof(HostTable, await),
                           {word(all.size()), array});
  }
  Value lowerOp(SendOp op) {
    return invokeForBuffer(offsetof(HostTable, send),
                           {op->getOperand(0), word(op.getDevice())});
  }
  Value lowerOp(ExchangeOp op) {
    storeWords(b, array, op->getOperands());
    invokeForEffect(offsetof(HostTable, exchange),
                    {word(CollectiveOp::scatters(op.getKind())),
                     word(op.getPull()), word(op->getNumOperands()), array});
    for (OpResult result : op->getResults())
      result.replaceAllUsesWith(
          loadWord(b, pointer, array, result.getResultNumber()));
    return {};
  }
  Value lowerOp(InputOp op) {
    return invokeForBuffer(offsetof(HostTable, input), word(op.getPosition()));
  }
  Value lowerOp(InputSizeOp op) {
    Value size = invoke(offsetof(HostTable, inputSize), b.getI64Type(),
                        {word(op.getPosition()), word(op.getDimension())});
    return fromWord(b, size, b.getIndexType());
  }
  Value lowerOp(WeightOp op) {
    return invokeForBuffer(offsetof(HostTable, constant),
                           word(op.getSlot().value_or(0)));
  }
  Value lowerOp(AllocateOp op) {
    return invokeForBuffer(
        offsetof(HostTable, allocate),
        {strings.getAddress(b, describeLocation(op.getLoc())),
         word(op.getElementBits()), word(op.getSizes().size()),
         pass(op.getSizes())});
  }
  Value lowerOp(RetainOp op) {
    invoke(offsetof(HostTable, retain), {}, op->getOperands());
    return op->getOperand(0);
  }
  Value lowerOp(ReleaseOp op) {
    return invoke(offsetof(HostTable, release), {}, op->getOperands());
  }
  Value lowerOp(MakeWritableOp op) {
    return invokeForBuffer(offsetof(HostTable, makeWritable),
                           op->getOperands());
  }
  Value lowerOp(LaunchOp op) {
    storeWords(b, array, op->getOperands());
    size_t buffers = op.getBuffers().size();
    auto site = op->getAttrOfType<IntegerAttr>(kSiteAttr);
    Values arguments = {word(site ? site.getInt() : 0), word(buffers), array,
                        word(op.getScalars().size()),
                        getWordAddress(b, array, buffers)};
    auto blamed = op->getAttrOfType<ArrayAttr>(kBlamedAttr);
    if (!blamed)
      return invokeForEffect(offsetof(HostTable, launch), arguments);
    std::string list;
    for (StringRef node : blamed.getAsValueRange<StringAttr>())
      list += abi::kBlameMark + node.split('\0').first.str() + '\0';
    arguments.push_back(strings.getAddress(b, list));
    return invokeForEffect(offsetof(HostTable, launchBlaming), arguments);
  }
  Value lowerOp(ReadOp op) {
    int64_t bytes = getStorageBits(op.getType()) / 8;
    Value offset = toWord(b, Index(b, Value(op.getElement())) * bytes);
    invokeForEffect(offsetof(HostTable, read),
                    {op->getOperand(0), offset, word(bytes), array});
    return loadWord(b, op.getType(), array, 0);
  }
  Value lowerOp(OutputOp op) {
    return invokeForEffect(
        offsetof(HostTable, output),
        {word(op.getPosition()), op->getOperand(0), pass(op.getSizes())});
  }
  Value lowerOp(func::ReturnOp) {
    b.create<func::ReturnOp>(
        Value(b.create<arith::ConstantOp>(b.getBoolAttr(true))));
    return {};
  }

  void checkProduct(arith::MulIOp op) {
    if (!op.getType().isIndex())
      return;
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), {b.getI64Type(), b.getI1Type()});
    Value product = b.create<LLVM::SMulWithOverflowOp>(
        type, toWord(b, op.getLhs()), toWord(b, op.getRhs()));
    Value fits = b.create<arith::XOrIOp>(
        b.create<LLVM::ExtractValueOp>(product, 1),
        b.create<arith::ConstantOp>(b.getBoolAttr(true)));
    b.create<RequireOp>(fits, "the size {} x {} overflows 64 bits",
                        op.getOperands());
  }

  Builder b;
  Type pointer;
  Strings strings{"where"};
  Value table;
  Value call;
  Value array;
};

struct LowerHostOps : impl::LowerHostOpsBase<LowerHostOps> {
  void runOnOperation() override {
    for (auto function :
         llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>()))
      if (function.getName() != kEntryName)
        function.erase();

    auto entry = getOperation().lookupSymbol<func::FuncOp>(kEntryName);
    auto retype = [&](ValueRange values) {
      for (Value value : values)
        if (isa<BufferType>(value.getType()))
          value.setType(LLVM::LLVMPointerType::get(&getContext()));
    };
    SmallVector<Operation *> ops;
    entry.walk([&](Block *block) {
      retype(block->getArguments());
      for (Operation &op : *block) {
        retype(op.getResults());
        if (!isa<ExecuteOp, ExportOp>(op))
          ops.push_back(&op);
      }
    });
    HostLowering lowering(entry);
    entry.walk([&](ExecuteOp op) { lowering.unwrap(op); });
    for (Operation *op : ops)
      lowering.lower(op);
    entry.walk<WalkOrder::PostOrder, ReverseIterator>(
        [](JoinOp op) { op.erase(); });
  }
};

} // namespace
} // namespace tercet
