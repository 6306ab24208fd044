#include "backends/hopper/codegen/Entries.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/Ptx.h"
#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/gpu/HostFunction.h"
#include "compiler/codegen/native/Words.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

using gpu::isReference;
using gpu::refer;

/// A reference that is not to a buffer has one of these.
constexpr llvm::StringLiteral kSharedOffset = "offset", kSlot = "slot";
constexpr llvm::StringLiteral kSharedEnd = "end", kSharedName = "tercet_shared";
constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;
/// The period of the widest swizzle.
constexpr int64_t kSharedAlignment = 1024;
constexpr int64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;

Type getPointerType(Builder &b, unsigned space = 0) {
  return LLVM::LLVMPointerType::get(b.getContext(), space);
}

/// Only the pointers of the descriptor are ever used.
Value makeMemref(Builder &b, Value pointer, Type type, int64_t alignment) {
  Type word = b.getI64Type(), one = LLVM::LLVMArrayType::get(word, 1);
  Value descriptor = b.create<LLVM::ZeroOp>(LLVM::LLVMStructType::getLiteral(
      b.getContext(), {pointer.getType(), pointer.getType(), word, one, one}));
  for (int64_t field : {0, 1})
    descriptor = b.create<LLVM::InsertValueOp>(descriptor, pointer, field);
  return b.create<memref::AssumeAlignmentOp>(refer(b, type, descriptor, {}),
                                             static_cast<uint32_t>(alignment));
}

Value lowerAtomically(Builder &b, Value address, Value word) {
  return b.create<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::umin, address, word,
                                     LLVM::AtomicOrdering::monotonic, "device");
}

void recordFailure(Builder &b, Value failure, Value record, Value launch,
                   int64_t maxThreads) {
  Bits earliest(b, lowerAtomically(b, record, launch));
  when(b, negate(b, earliest.isBelow(launch)), [&] {
    Bits thread = getBlockId(b).resize(64) * maxThreads +
                  Value(getThreadId(b).resize(64));
    forRange(b, 0, FailureRecord::kPieces, 1, [&](Index i) {
      auto at = [&](Value array, Type element) -> Value {
        return b.create<LLVM::GEPOp>(array.getType(), element, array,
                                     toWord(b, i));
      };
      Type type = b.getIntegerType(FailureRecord::kPieceBits);
      Bits piece(b, b.create<LLVM::LoadOp>(type, at(failure, type)));
      lowerAtomically(b, at(getWordAddress(b, record, 1), b.getI64Type()),
                      thread << FailureRecord::kPieceBits |
                          Value(piece.resize(64)));
    });
  });
}

class Adoption {
public:
  Adoption(Entry &entry, gpu::Entry &outlined, ModuleOp module, bool isAligned)
      : entry(entry), outlined(outlined), module(module), isAligned(isAligned),
        function(outlined.function), block(&function.front()),
        b(Builder::atBlockBegin(function.getLoc(), block)) {}

  void run() {
    function.setName(entry.name + "_body");
    function.setPrivate();
    module.push_back(function);
    for (const gpu::Entry::Parameter &parameter : outlined.parameters)
      if (parameter.buffer)
        passAsPointer(parameter.argument);
    block->back().erase();
    b.setInsertionPointToEnd(block);
    b.create<func::ReturnOp>(flag(b, true));
    function.setType(
        b.getFunctionType(block->getArgumentTypes(), b.getI1Type()));

    function.walk([&](Operation *op) {
      entry.canFail |= isa<CheckIndexOp, RequireOp>(op);
      if (isReference(op))
        resolve(op);
    });
    // The failure.
    insertPointer(function.getNumArguments());
    emitKernel();
  }

private:
  void insertPointer(int64_t position) {
    (void)function.insertArgument(position, getPointerType(b), {}, b.getLoc());
  }

  void passAsPointer(BlockArgument argument) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    Type type = argument.getType();
    argument.setType(getPointerType(b));
    function.removeArgAttr(argument.getArgNumber(), kAlignmentAttr);
    Value memref =
        makeMemref(b, argument, type, isAligned ? kBufferAlignment : 1);
    for (OpOperand *use : uses)
      use->set(memref);
  }

  /// Tensor maps are the first arguments.
  void resolve(Operation *op) {
    auto get = [&](StringRef name) {
      return op->getAttrOfType<IntegerAttr>(name).getInt();
    };
    b.setInsertionPoint(op);
    if (op->hasAttr(kSlot)) {
      while (entry.tensorMaps <= get(kSlot))
        insertPointer(entry.tensorMaps++);
      return IRRewriter(b).replaceOp(op, block->getArgument(get(kSlot)));
    }
    entry.sharedBytes = std::max(entry.sharedBytes, get(kSharedEnd));
    declareShared();
    Type pointer = getPointerType(b, kSharedSpace);
    Value address = b.create<LLVM::GEPOp>(
        pointer, b.getI8Type(),
        b.create<LLVM::AddressOfOp>(pointer, kSharedName),
        ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(get(kSharedOffset))));
    IRRewriter(b).replaceOp(
        op,
        makeMemref(b, address, op->getResult(0).getType(), isAligned ? 16 : 1));
  }

  void declareShared() {
    if (!module.lookupSymbol(kSharedName))
      Builder::atBlockBegin(b.getLoc(), module.getBody())
          .create<LLVM::GlobalOp>(LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                                  /*isConstant=*/false, LLVM::Linkage::External,
                                  kSharedName, Attribute(), kSharedAlignment,
                                  kSharedSpace);
  }

  func::FuncOp declareKernel() {
    SmallVector<Type> types(function.getArgumentTypes().drop_back());
    types.insert(types.begin() + entry.tensorMaps,
                 {getPointerType(b), b.getI64Type()});
    if (entry.takesRow)
      types.push_back(getPointerType(b, kGlobalSpace));
    b.setInsertionPointAfter(function);
    auto kernel =
        b.create<func::FuncOp>(entry.name, b.getFunctionType(types, {}));
    // ptxas may move a load of such memory before `griddepcontrol.wait`.
    for (auto [word, parameter] : llvm::enumerate(outlined.parameters))
      if (parameter.buffer &&
          (entry.startsEarly ? parameter.buffer->isWeight
                             : parameter.buffer->isReadOnly))
        for (const char *promise : {"llvm.noalias", "llvm.readonly"})
          kernel.setArgAttr(entry.tensorMaps + 2 + word, promise,
                            b.getUnitAttr());
    return kernel;
  }

  /// Replaces the words that `row` holds, unless it is null. Gives whether this
  /// block is past its count.
  Value readRow(Value row, MutableArrayRef<Value> words) {
    Values given = {flag(b, false)};
    for (auto [word, parameter] : llvm::zip_equal(words, outlined.parameters))
      if (entry.isInRow.emplace_back(!parameter.buffer))
        given.push_back(word);
    Bits address(b, b.create<LLVM::PtrToIntOp>(b.getI64Type(), row));
    Values taken = branch(
        b, address.equals(0), ValueRange(given).getTypes(),
        [&] { return given; },
        [&] {
          Values found = {negate(
              b, getBlockId(b).isBelow(loadWord(b, b.getI32Type(), row, 0)))};
          for (size_t word = 0; word < words.size(); ++word)
            if (entry.isInRow[word])
              found.push_back(
                  loadWord(b, b.getI64Type(), row, kGridWords + word));
          return found;
        });
    for (size_t word = 0, next = 1; word < words.size(); ++word)
      if (entry.isInRow[word])
        words[word] = taken[next++];
    return taken[0];
  }

  /// Calls the body, and records a failure.
  void emitKernel() {
    Block *kernel = declareKernel().addEntryBlock();
    b.setInsertionPointToStart(kernel);
    Values arguments(kernel->getArguments());
    Value *own = arguments.begin() + entry.tensorMaps;
    Value record = own[0], launch = own[1];
    arguments.erase(own, own + 2);
    // Only one launch at a time starts early, so none takes another's place.
    if (entry.startsEarly)
      emitPtx(b, "griddepcontrol.wait; griddepcontrol.launch_dependents;");
    Value isStopped = flag(b, false);
    if (entry.takesRow) {
      Value row = arguments.pop_back_val();
      isStopped =
          readRow(row, MutableArrayRef(arguments).drop_front(entry.tensorMaps));
    }

    constexpr size_t kFormat = offsetof(abi::Failure, format) / sizeof(int64_t);
    Values zeros(sizeof(abi::Failure) / sizeof(int64_t),
                 toWord(b, Index(b, 0)));
    Value failure = b.create<LLVM::AllocaOp>(getPointerType(b), b.getI64Type(),
                                             toInt32(b, std::ssize(zeros)));
    storeWords(b, failure, zeros);
    arguments.push_back(failure);
    if (entry.updatesInPlace)
      isStopped = either(
          b, isStopped,
          Bits(b, loadWord(b, b.getI64Type(), record, 0)).isBelow(launch));
    when(b, negate(b, isStopped), [&] {
      b.create<func::CallOp>(function, arguments);
      Bits format(b, loadWord(b, b.getI64Type(), failure, kFormat));
      if (entry.canFail)
        when(b, negate(b, format.equals(0)), [&] {
          recordFailure(b, failure, record, launch, entry.maxThreads);
        });
    });
    b.create<func::ReturnOp>();
  }

  Entry &entry;
  gpu::Entry &outlined;
  ModuleOp module;
  bool isAligned;
  func::FuncOp function;
  Block *block;
  Builder b;
};

} // namespace

Value referToShared(Builder &b, int64_t offset, Type element, int64_t count) {
  int64_t end = offset + count * getStorageBits(element) / 8;
  return refer(b,
               MemRefType::get(ShapedType::kDynamic, getStorageType(element),
                               AffineMap(), b.getI64IntegerAttr(kSharedSpace)),
               {},
               {b.getNamedAttr(kSharedOffset, b.getI64IntegerAttr(offset)),
                b.getNamedAttr(kSharedEnd, b.getI64IntegerAttr(end))});
}

Value referToTensorMap(Builder &b, int64_t slot) {
  return refer(b, getPointerType(b), {},
               b.getNamedAttr(kSlot, b.getI64IntegerAttr(slot)));
}

void Entry::adopt(gpu::Entry &outlined, ModuleOp module, bool isAligned) {
  Adoption(*this, outlined, module, isAligned).run();
}

void Entry::markAsKernel(ModuleOp module) const {
  auto kernel = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  mlir::Builder b(kernel.getContext());
  kernel->setAttr("nvvm.kernel", b.getUnitAttr());
  kernel->setAttr("nvvm.maxntid",
                  b.getDenseI32ArrayAttr(static_cast<int>(maxThreads)));
  if (registers)
    kernel->setAttr("nvvm.maxnreg",
                    b.getI32IntegerAttr(static_cast<int>(*registers)));
  for (unsigned map = 0; map < tensorMaps; ++map) {
    kernel.setArgAttr(map, "llvm.byval",
                      TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(),
                                                             kTensorMapBytes)));
    kernel.setArgAttr(map, "llvm.align",
                      b.getI64IntegerAttr(kTensorMapAlignment));
    kernel.setArgAttr(map, "nvvm.grid_constant", b.getUnitAttr());
  }
}

void numberStrings(ModuleOp module, std::vector<std::string> &strings) {
  llvm::StringMap<int64_t> numbers;
  for (auto global :
       llvm::make_early_inc_range(module.getOps<LLVM::GlobalOp>()))
    if (auto text = dyn_cast_if_present<StringAttr>(global.getValueOrNull())) {
      strings.emplace_back(text.getValue().drop_back());
      numbers[global.getName()] = std::ssize(strings);
      global.erase();
    }
  module.walk([&](LLVM::AddressOfOp op) {
    Builder b(op.getLoc(), op);
    if (int64_t number = numbers.lookup(op.getGlobalName()))
      IRRewriter(b).replaceOpWithNewOp<LLVM::IntToPtrOp>(
          op, op.getType(),
          b.create<LLVM::ConstantOp>(b.getI64Type(), number).getResult());
  });
}

} // namespace tercet::hopper
