#include "backends/cpu/codegen/Task.h"

#include "backends/cpu/abi/KernelAbi.h"
#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/native/Words.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// The arguments after the buffers, counted from the end.
enum class Argument : uint8_t {
  Failure = 1,
  Position,
  Threads,
  Words,
  Scratch,
  Shared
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
  types.append({getBufferType(b.getI8Type()), getBufferType(b.getI8Type()),
                pointer, b.getIndexType(), b.getIndexType(), pointer});
  auto task = b.create<func::FuncOp>(Task::kName,
                                     b.getFunctionType(types, b.getI1Type()));
  task.setPrivate();
  b.setInsertionPointToStart(task.addEntryBlock());

  task.setArgAttr(get(task, Argument::Scratch).getArgNumber(), kAlignmentAttr,
                  b.getI64IntegerAttr(kBufferAlignment));
  return task;
}

KernelScope createScope(Builder &b, func::FuncOp task, func::FuncOp kernel) {
  Values words;
  for (int64_t word = 0; word < countWords(kernel); ++word)
    words.push_back(
        loadWord(b, b.getI64Type(), get(task, Argument::Words), word));
  ValueRange buffers =
      task.getArguments().drop_back(static_cast<size_t>(Argument::Shared));
  markGuarantees(kernel, buffers, words);
  return {b, kernel, buffers, words};
}

Value recompute(Builder &b, Value value, IRMapping &mapping) {
  if (!mapping.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      recompute(b, operand, mapping);
    b.clone(*value.getDefiningOp(), mapping);
  }
  return mapping.lookup(value);
}

/// Makes `plan` work out a word that `task` does, and store it at `offset`.
void setInPlan(func::FuncOp plan, size_t offset, func::FuncOp task,
               Value word) {
  auto b = Builder::atBlockTerminator(plan.getLoc(), &plan.front());
  IRMapping mapping;
  mapping.map(get(task, Argument::Words), plan.getArgument(0));
  mapping.map(get(task, Argument::Threads), plan.getArgument(1));
  storeWords(b,
             getWordAddress(b, plan.getArgument(2), offset / sizeof(int64_t)),
             recompute(b, word, mapping));
}

} // namespace

Task::Task(ModuleOp module, func::FuncOp kernel)
    : b(Builder::atBlockEnd(kernel.getLoc(), module.getBody())),
      function(createTask(b, kernel)), scope(createScope(b, function, kernel)),
      threads(b, Value(get(function, Argument::Threads))), kernel(kernel),
      position(b, Value(get(function, Argument::Position))),
      isChosen(flag(b, true)) {}

Value Task::isChecking() {
  if (!kernel->hasAttr(kChecksFirstAttr))
    return b.create<arith::ConstantOp>(b.getBoolAttr(false));
  Value word = loadWord(b, b.getI64Type(), get(function, Argument::Words),
                        countWords(kernel));
  return fromWord(b, word, b.getI1Type());
}

Value Task::allocateScratch(Type element, Index count) {
  if (getStorageBits(element) == 4)
    count = count.ceilDiv(2);
  if (!count.getConstant())
    count = count.onlyIf(isChosen, 0);
  return b.create<memref::AllocOp>(getBufferType(element), Value(count));
}

Index Task::countTasks(Index work, int64_t perThread) {
  Index most = Index(b, 1).onlyIf(threads.equals(1), threads * perThread);
  return (work / kGrain.get(b.getContext())).min(most).max(1);
}

std::pair<Index, Index> Task::share(Index units, Index wanted) {
  units = units.onlyIf(isChosen, 0);
  Index count = wanted.min(units);
  tasks = tasks ? tasks->max(count) : count;
  Index each = units / count.max(1);
  Index extra = units % count.max(1);
  auto start = [&](Index task) { return task * each + task.min(extra); };
  return {start(position), start(position + 1)};
}

void Task::addAlternative(Value condition, function_ref<void()> emit) {
  llvm::SaveAndRestore outer(isChosen, condition);
  if (!matchPattern(condition, m_Zero()))
    emit();
}

Value Task::allocateShared(Type element, Index count) {
  sharedBytes = count * (getStorageBits(element) / 8);
  return b.create<memref::ViewOp>(getBufferType(element),
                                  get(function, Argument::Shared), Index(b, 0),
                                  Value(count));
}

void Task::addFinishingTask(Value isWanted, function_ref<void()> body) {
  finishingTasks = Index(b, 1).onlyIf(isWanted, 0);
  when(b, position.equals(tasks.value_or(Index(b, 1))), body);
}

void Task::finish(StringRef symbol) {
  SmallVector<std::pair<size_t, Value>> fields = {
      {offsetof(Plan, tasks), toWord(b, tasks.value_or(Index(b, 1)))}};
  if (finishingTasks)
    fields.append({{offsetof(Plan, finishingTasks), toWord(b, *finishingTasks)},
                   {offsetof(Plan, sharedBytes),
                    toWord(b, sharedBytes.value_or(Index(b, 0)))}});
  b.create<func::ReturnOp>(
      Value(b.create<arith::ConstantOp>(b.getBoolAttr(true))));

  b.setInsertionPointAfter(function);
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto plan = b.create<func::FuncOp>(
      kPlanPrefix + symbol.str(),
      b.getFunctionType({pointer, b.getIndexType(), pointer}, {}));
  b.setInsertionPointToStart(plan.addEntryBlock());
  b.create<func::ReturnOp>();
  for (auto [offset, word] : fields)
    setInPlan(plan, offset, function, word);
}

/// The indices are counted along like an odometer, since dividing would cost
/// more than a short row does.
void forPoints(Builder &b, ArrayRef<Index> sizes, Index begin, Index end,
               function_ref<void(ArrayRef<Index>, Index)> body) {
  SmallVector<Index> first = delinearize(begin, sizes);
  forRange(b, begin, end, 1, Values(first.begin(), first.end()),
           [&](Index number, ValueRange current) {
             SmallVector<Index> point;
             for (auto [index, size] : llvm::zip(current, sizes))
               point.push_back(size.is(1) ? Index(b, 0) : Index(b, index));
             body(point, number);

             Values next(sizes.size());
             Index carry(b, 1);
             for (size_t i = sizes.size(); i-- > 0;) {
               Index sum = point[i] + carry;
               Value wraps = sum.equals(sizes[i]);
               next[i] = Index(b, 0).onlyIf(wraps, sum);
               carry = Index(b, 1).onlyIf(wraps, 0);
             }
             return next;
           });
}

void placeScratch(ModuleOp module, StringRef symbol) {
  // A size that the driver will refuse, and not one that overflows.
  constexpr int64_t kTooMany = int64_t{1} << 52;
  auto task = module.lookupSymbol<func::FuncOp>(Task::kName);
  auto b = Builder::atBlockTerminator(task.getLoc(), &task.front());
  Index bytes(b, 0);
  for (auto op : llvm::to_vector(task.getOps<memref::AllocOp>())) {
    b.setInsertionPoint(op);
    Index count(b, op.getDynamicSizes().front());
    count = count.onlyIf(count.isBelow(kTooMany), kTooMany);
    op.replaceAllUsesWith(Value(b.create<memref::ViewOp>(
        op.getType(), get(task, Argument::Scratch), bytes, Value(count))));
    int64_t each = getStorageBits(op.getType().getElementType()) / 8;
    bytes = bytes + (count * each).roundUp(kBufferAlignment);
    b.setInsertionPoint(task.front().getTerminator());
    op.erase();
  }
  setInPlan(module.lookupSymbol<func::FuncOp>(kPlanPrefix + symbol.str()),
            offsetof(Plan, scratchBytes), task, toWord(b, bytes));
}

void exportTask(ModuleOp module, StringRef symbol) {
  auto task = module.lookupSymbol<LLVM::LLVMFuncOp>(Task::kName);
  task.setLinkage(LLVM::Linkage::Internal);
  task.setAlwaysInline(true);

  auto b = Builder::atBlockEnd(task.getLoc(), module.getBody());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  Type word = b.getI64Type();
  auto exported = b.create<LLVM::LLVMFuncOp>(
      kTaskPrefix + symbol.str(),
      LLVM::LLVMFunctionType::get(b.getI1Type(), {pointer, pointer, word, word,
                                                  pointer, pointer, pointer}));
  b.setInsertionPointToStart(exported.addEntryBlock(b));
  ValueRange abi = exported.getArguments();

  // A memref is two pointers, an offset, a size and a stride, of which only the
  // second pointer is used. A buffer that is written is no other operand.
  constexpr unsigned kFields = 5;
  unsigned memrefs = task.getNumArguments() / kFields;
  Value zero = b.create<LLVM::ZeroOp>(word);
  Value null = b.create<LLVM::ZeroOp>(pointer);
  Value scratch = abi[4], shared = abi[6];
  Values arguments;
  for (unsigned memref = 0; memref < memrefs; ++memref) {
    task.setArgAttr(arguments.size() + 1,
                    LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
    Value data = memref + 2 < memrefs   ? loadWord(b, pointer, abi[0], memref)
                 : memref + 1 < memrefs ? shared
                                        : scratch;
    arguments.append({null, data, zero, zero, zero});
  }
  arguments.append({abi[1], abi[2], abi[3], abi[5]});
  b.create<LLVM::ReturnOp>(b.create<LLVM::CallOp>(task, arguments).getResult());
}

} // namespace tercet::cpu
