#include "backends/hopper/codegen/HopperLauncher.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/Ptx.h"
#include "backends/hopper/codegen/ir/Dialect.h"
#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"
#include "compiler/native/Words.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

enum Argument : uint8_t {
  kTable,
  kDispatch,
  kBuffers,
  kScalars,
  kMultiprocessors
};

func::FuncOp createFunction(Builder &b, size_t ordinal) {
  SmallVector<Type> types(kMultiprocessors, b.getType<LLVM::LLVMPointerType>());
  types.push_back(b.getIndexType());
  auto function = b.create<func::FuncOp>(
      kLauncherPrefix + std::to_string(ordinal), b.getFunctionType(types, {}));
  b.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

bool isUpdated(func::FuncOp kernel, Value tensor) {
  return llvm::any_of(
      kernel.front().getTerminator()->getOperands(),
      [&](Value result) { return getTiedArgument(result) == tensor; });
}

KernelScope createScope(Builder &b, func::FuncOp function,
                        func::FuncOp kernel) {
  Values buffers, words;
  for (Value tensor : getBufferTensors(kernel))
    buffers.push_back(referToBuffer(
        b,
        loadWord(b, b.getType<LLVM::LLVMPointerType>(),
                 function.getArgument(kBuffers), buffers.size()),
        getElementTypeOrSelf(tensor),
        isa<BlockArgument>(tensor) && !isUpdated(kernel, tensor)));
  for (int64_t word = 0; word < countWords(kernel); ++word)
    words.push_back(
        loadWord(b, b.getI64Type(), function.getArgument(kScalars), word));
  markGuarantees(kernel, buffers, words);
  return {b, kernel, buffers, words};
}

} // namespace

HostFunction::HostFunction(ModuleOp module, func::FuncOp kernel, size_t ordinal)
    : b(Builder::atBlockEnd(kernel.getLoc(), module.getBody())),
      function(createFunction(b, ordinal)),
      scope(createScope(b, function, kernel)) {}

Value HostFunction::call(size_t offset, Type result, ValueRange arguments) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  Values operands = {loadWord(b, pointer, function.getArgument(kTable),
                              offset / sizeof(void *)),
                     function.getArgument(kDispatch)};
  for (Value argument : arguments)
    operands.push_back(argument.getType() == pointer ? argument
                                                     : toWord(b, argument));
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : b.getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return b.create<LLVM::CallOp>(type, operands).getResult();
}

Value HostFunction::storeArray(ValueRange words) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  if (!array || std::ssize(words) > arrayWords) {
    auto start = Builder::atBlockBegin(b.getLoc(), &function.front());
    arrayWords = std::ssize(words) + 1;
    array = start.create<LLVM::AllocaOp>(pointer, b.getI64Type(),
                                         toInt32(start, arrayWords));
  }
  storeWords(b, array, llvm::map_to_vector(words, [&](Value word) {
               return word.getType() == pointer ? word : toWord(b, word);
             }));
  return array;
}

void HopperLauncher::launchClusters(StringRef name, gpu::Grid grid,
                                    Index blocksPerCluster,
                                    std::optional<int64_t> registers,
                                    function_ref<void()> body) {
  if (grid.blocks.is(0))
    return;
  auto op = b.create<scf::ExecuteRegionOp>(TypeRange());
  entries.push_back(
      {.name = (kernel.getName() + "_" + name + Twine(entries.size())).str(),
       .body = op,
       .maxThreads = grid.threads.getConstant().value_or(grid.maxThreads),
       .registers = registers,
       .updatesInPlace = llvm::any_of(kernel.getArguments(), [&](Value tensor) {
         return isUpdated(kernel, tensor);
       })});
  grids.push_back({grid.blocks, grid.threads, blocksPerCluster});
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&op.getRegion());
  body();
  b.create<scf::YieldOp>();
}

void HopperLauncher::mapTensor(int64_t slot, Value buffer,
                               ArrayRef<Index> request) {
  Values words = {buffer.getDefiningOp()->getOperand(0)};
  words.append(request.begin(), request.end());
  host.call(offsetof(LaunchTable, mapTensor), {},
            Values{Index(b, slot), host.storeArray(words)});
}

Value HopperLauncher::allocateScratch(Type element, Index count) {
  Value pointer = host.call(offsetof(LaunchTable, allocate),
                            b.getType<LLVM::LLVMPointerType>(),
                            Values{count, Index(b, getStorageBits(element))});
  return referToBuffer(b, pointer, element, /*isReadOnly=*/false);
}

Index HopperLauncher::countMultiprocessors() {
  return {b, Value(host.function.getArgument(kMultiprocessors))};
}

Value HopperLauncher::isChecking() {
  if (!kernel->hasAttr(kChecksFirstAttr))
    return flag(b, false);
  return fromWord(b,
                  loadWord(b, b.getI64Type(),
                           host.function.getArgument(kScalars),
                           countWords(kernel)),
                  b.getI1Type());
}

TileDescriptor HopperLauncher::getFma(Type element) {
  return b.getAttr<FmaAttr>(element);
}

Index HopperLauncher::getBlock() { return toIndex(b, getBlockId(b)); }
Index HopperLauncher::getThread() { return toIndex(b, getThreadId(b)); }

Value HopperLauncher::shuffle(Value word, int64_t mask) {
  return exchangeWith(b, word, mask);
}

void HopperLauncher::synchronize() { emitPtx(b, "bar.sync 0;"); }

/// A barrier does not wait for a thread that has ended, nor count it.
void HopperLauncher::synchronizeOrLeave(Index threads) {
  Bits left(b, emitPtx(b, "barrier.red.popc.u32 $0, 0, $1;", flag(b, true),
                       b.getI32Type())[0]);
  b.create<RequireOp>(left.equals(Value(toInt32(b, threads))), "",
                      ValueRange());
}

std::vector<Entry> HopperLauncher::finish(ModuleOp module) {
  b.create<func::ReturnOp>();
  AlignmentAnalysis analysis(host.function);
  for (auto [ordinal, entry, grid] : llvm::enumerate(entries, grids)) {
    Values words = entry.outline(
        module, options.isEnabled(kAlignment) ? &analysis : nullptr);
    b.setInsertionPoint(entry.body);
    host.call(offsetof(LaunchTable, launch), {},
              Values{Index(b, static_cast<int64_t>(ordinal)), grid[0], grid[1],
                     grid[2], Index(b, std::ssize(words)),
                     host.storeArray(words)});
    entry.body.erase();
  }
  host.function.walk([](Operation *op) {
    if (isReference(op))
      op->erase();
  });
  return entries;
}

} // namespace tercet::hopper
