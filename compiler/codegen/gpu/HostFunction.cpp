#include "compiler/codegen/gpu/HostFunction.h"

#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/native/Words.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

enum Argument : uint8_t { kTable, kDispatch, kBuffers, kScalars, kDeviceWord };

/// On a reference to a buffer: whether it is read-only.
constexpr llvm::StringLiteral kBuffer = "buffer";
/// Likewise, whether it is a weight.
constexpr llvm::StringLiteral kWeight = "weight";

Value referToBuffer(Builder &b, Value pointer, Type element, bool isReadOnly,
                    bool isWeight = false) {
  return refer(
      b, MemRefType::get(ShapedType::kDynamic, getStorageType(element)),
      pointer,
      {b.getNamedAttr(kBuffer, b.getBoolAttr(isReadOnly)),
       b.getNamedAttr(kWeight, b.getBoolAttr(isReadOnly && isWeight))});
}

func::FuncOp createFunction(Builder &b, StringRef name) {
  SmallVector<Type> types(kDeviceWord, b.getType<LLVM::LLVMPointerType>());
  types.push_back(b.getIndexType());
  auto function = b.create<func::FuncOp>(name, b.getFunctionType(types, {}));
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
    buffers.push_back(
        referToBuffer(b,
                      loadWord(b, b.getType<LLVM::LLVMPointerType>(),
                               function.getArgument(kBuffers), buffers.size()),
                      getElementTypeOrSelf(tensor),
                      isa<BlockArgument>(tensor) && !isUpdated(kernel, tensor),
                      isWeight(tensor)));
  for (int64_t word = 0; word < countWords(kernel); ++word)
    words.push_back(
        loadWord(b, b.getI64Type(), function.getArgument(kScalars), word));
  markGuarantees(kernel, buffers, words);
  return {b, kernel, buffers, words};
}

} // namespace

Value refer(Builder &b, Type type, ValueRange operands,
            ArrayRef<NamedAttribute> attributes) {
  return b
      .create<UnrealizedConversionCastOp>(TypeRange(type), operands, attributes)
      .getResult(0);
}

bool isReference(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) && !op->getAttrs().empty();
}

std::optional<Buffer> Buffer::match(Value memref) {
  Operation *op = memref.getDefiningOp();
  if (!op || !isReference(op) || !op->hasAttr(kBuffer))
    return std::nullopt;
  return Buffer{op->getOperand(0),
                op->getAttrOfType<BoolAttr>(kBuffer).getValue(),
                op->getAttrOfType<BoolAttr>(kWeight).getValue()};
}

Value viewAsWords(Builder &b, const Buffer &buffer) {
  return referToBuffer(b, buffer.pointer, b.getI32Type(), /*isReadOnly=*/true,
                       buffer.isWeight);
}

bool updatesInPlace(func::FuncOp kernel) {
  return llvm::any_of(kernel.getArguments(),
                      [&](Value tensor) { return isUpdated(kernel, tensor); });
}

HostFunction::HostFunction(ModuleOp module, func::FuncOp kernel, StringRef name)
    : b(Builder::atBlockEnd(kernel.getLoc(), module.getBody())),
      function(createFunction(b, name)),
      scope(createScope(b, function, kernel)), kernel(kernel) {}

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

Value HostFunction::allocate(size_t offset, Type element, Index count) {
  Value pointer = call(offset, b.getType<LLVM::LLVMPointerType>(),
                       Values{count, Index(b, getStorageBits(element))});
  return referToBuffer(b, pointer, element, /*isReadOnly=*/false);
}

Value HostFunction::getWords(size_t offset) {
  return referToBuffer(b, call(offset, b.getType<LLVM::LLVMPointerType>(), {}),
                       b.getI32Type(), /*isReadOnly=*/false);
}

Value HostFunction::storeArray(ValueRange words) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  if (!array || std::ssize(words) > arrayWords) {
    auto start = Builder::atBlockBegin(b.getLoc(), &function.front());
    arrayWords = std::ssize(words) + 1;
    array = start.create<LLVM::AllocaOp>(
        pointer, b.getI64Type(), toWord(start, Index(start, arrayWords)));
  }
  storeWords(b, array, llvm::map_to_vector(words, [&](Value word) {
               return word.getType() == pointer ? word : toWord(b, word);
             }));
  return array;
}

Index HostFunction::getDeviceWord() {
  return {b, Value(function.getArgument(kDeviceWord))};
}

Value HostFunction::isChecking() {
  if (!kernel->hasAttr(kChecksFirstAttr))
    return flag(b, false);
  return fromWord(b,
                  loadWord(b, b.getI64Type(), function.getArgument(kScalars),
                           countWords(kernel)),
                  b.getI1Type());
}

void HostFunction::eraseReferences() {
  function.walk([](Operation *op) {
    if (isReference(op))
      op->erase();
  });
}

} // namespace tercet::gpu
