#include "backends/cpu/codegen/Task.h"

#include "backends/cpu/abi/KernelAbi.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"
#include "compiler/native/Words.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// Of scratch and of weights.
constexpr int64_t kAlignment = 64;

/// The arguments after the buffers, counted from the end.
enum class Argument : uint8_t {
  Failure = 1,
  Position,
  Threads,
  Words,
  Scratch
};

BlockArgument get(func::FuncOp function, Argument argument) {
  return function.getArgument(function.getNumArguments() -
                              static_cast<unsigned>(argument));
}

MemRefType getBufferType(Type element) {
  return MemRefType::get(ShapedType::kDynamic, getStorageType(element));
}

func::FuncOp createTask(Builder &b, func::FuncOp kernel) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  SmallVector<Type> types;
  for (Value tensor : getBufferTensors(kernel))
    types.push_back(getBufferType(getElementTypeOrSelf(tensor)));
  types.append({getBufferType(b.getI8Type()), pointer, b.getIndexType(),
                b.getIndexType(), pointer});
  auto task = b.create<func::FuncOp>(Task::kName,
                                     b.getFunctionType(types, b.getI1Type()));
  task.setPrivate();
  b.setInsertionPointToStart(task.addEntryBlock());

  Attribute alignment = b.getI64IntegerAttr(kAlignment);
  task.setArgAttr(get(task, Argument::Scratch).getArgNumber(), kAlignmentAttr,
                  alignment);
  for (unsigned position = 0; position < kernel.getNumArguments(); ++position)
    if (kernel.getArgAttr(position, kWeightAttr))
      task.setArgAttr(position, kAlignmentAttr, alignment);
  return task;
}

KernelScope createScope(Builder &b, func::FuncOp task, func::FuncOp kernel) {
  Values words;
  for (int64_t word = 0; word < countWords(kernel); ++word)
    words.push_back(
        loadWord(b, b.getI64Type(), get(task, Argument::Words), word));
  return {b, kernel,
          task.getArguments().drop_back(static_cast<size_t>(Argument::Scratch)),
          words};
}

Value recompute(Builder &b, Value value, IRMapping &mapping) {
  if (!mapping.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      recompute(b, operand, mapping);
    b.clone(*value.getDefiningOp(), mapping);
  }
  return mapping.lookup(value);
}

} // namespace

Task::Task(ModuleOp module, func::FuncOp kernel)
    : b(Builder::atBlockEnd(kernel.getLoc(), module.getBody())),
      function(createTask(b, kernel)), scope(createScope(b, function, kernel)),
      threads(b, Value(get(function, Argument::Threads))),
      position(b, Value(get(function, Argument::Position))), tasks(b, 1),
      scratchBytes(b, 0) {}

Value Task::allocateScratch(Type element, Index count) {
  // A size that the driver will refuse, and not one that overflows.
  constexpr int64_t kTooMany = int64_t{1} << 52;
  count = count.onlyIf(count.isBelow(kTooMany), kTooMany);
  Value view = b.create<memref::ViewOp>(getBufferType(element),
                                        get(function, Argument::Scratch),
                                        scratchBytes, Value(count));
  scratchBytes =
      scratchBytes +
      (count * getStorageBits(element)).ceilDiv(8).roundUp(kAlignment);
  return view;
}

Index Task::countTasks(Index work, int64_t perThread) {
  Index most = Index(b, 1).onlyIf(threads.equals(1), threads * perThread);
  return (work / kGrain).min(most).max(1);
}

std::pair<Index, Index> Task::share(Index units, Index wanted) {
  tasks = wanted.min(units);
  Index each = units / tasks.max(1);
  Index extra = units % tasks.max(1);
  auto start = [&](Index task) { return task * each + task.min(extra); };
  return {start(position), start(position + 1)};
}

void Task::finish(size_t ordinal) {
  Values results = {toWord(b, tasks), toWord(b, scratchBytes)};
  b.create<func::ReturnOp>(
      Value(b.create<arith::ConstantOp>(b.getBoolAttr(true))));

  b.setInsertionPointAfter(function);
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto plan = b.create<func::FuncOp>(
      kPlanPrefix + std::to_string(ordinal),
      b.getFunctionType({pointer, b.getIndexType(), pointer}, {}));
  b.setInsertionPointToStart(plan.addEntryBlock());
  IRMapping mapping;
  mapping.map(get(function, Argument::Words), plan.getArgument(0));
  mapping.map(get(function, Argument::Threads), plan.getArgument(1));
  for (Value &result : results)
    result = recompute(b, result, mapping);
  storeWords(b, plan.getArgument(2), results);
  b.create<func::ReturnOp>();
}

void exportTask(ModuleOp module, size_t ordinal) {
  auto task = module.lookupSymbol<LLVM::LLVMFuncOp>(Task::kName);
  task.setLinkage(LLVM::Linkage::Internal);
  task.setAlwaysInline(true);

  auto b = Builder::atBlockEnd(task.getLoc(), module.getBody());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  Type word = b.getI64Type();
  auto exported = b.create<LLVM::LLVMFuncOp>(
      kTaskPrefix + std::to_string(ordinal),
      LLVM::LLVMFunctionType::get(
          b.getI1Type(), {pointer, pointer, word, word, pointer, pointer}));
  b.setInsertionPointToStart(exported.addEntryBlock(b));
  ValueRange abi = exported.getArguments();

  // A memref is two pointers, an offset, a size and a stride, of which only the
  // second pointer is used. A buffer that is written is no other operand.
  constexpr unsigned kFields = 5;
  unsigned memrefs = task.getNumArguments() / kFields;
  Value zero = b.create<LLVM::ZeroOp>(word);
  Value null = b.create<LLVM::ZeroOp>(pointer);
  Values arguments;
  for (unsigned memref = 0; memref < memrefs; ++memref) {
    task.setArgAttr(arguments.size() + 1,
                    LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
    Value data =
        memref + 1 < memrefs ? loadWord(b, pointer, abi[0], memref) : abi[4];
    arguments.append({null, data, zero, zero, zero});
  }
  arguments.append({abi[1], abi[2], abi[3], abi[5]});
  b.create<LLVM::ReturnOp>(b.create<LLVM::CallOp>(task, arguments).getResult());
}

} // namespace tercet::cpu
