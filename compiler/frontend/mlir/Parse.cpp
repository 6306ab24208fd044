#include "compiler/frontend/mlir/Parse.h"

#include "compiler/frontend/Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/thread.h"

using namespace mlir;

namespace tercet {
namespace {

/// The offset at which `text` first nests too deeply, if it does. The parser
/// recurses on each bracket, and on each operator of an affine expression.
std::optional<size_t> findDeepSyntax(StringRef text) {
  int brackets = 0, operators = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    StringRef rest = text.substr(at);
    if (rest.starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (rest.starts_with("->")) {
      ++at;
    } else if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    } else if (rest.starts_with("<=") || rest.starts_with(">=") ||
               StringRef(",:=").contains(text[at])) {
      operators = 0;
    } else if (StringRef("([{<").contains(text[at])) {
      ++brackets;
    } else if (StringRef(")]}>").contains(text[at])) {
      brackets = std::max(brackets - 1, 0);
    } else if (StringRef("+-*").contains(text[at])) {
      ++operators;
    }
    if (brackets > kMaxSyntaxDepth || operators > kMaxSyntaxDepth)
      return at;
  }
  return std::nullopt;
}

/// Finds nesting that aliases or bytecode hide from `findDeepSyntax`.
class DepthChecker {
public:
  LogicalResult check(Operation *op, int depth) {
    // Even the location may be too deep to print.
    if (!fits(Attribute(op->getLoc()), kMaxSyntaxDepth))
      return complain(UnknownLoc::get(op->getContext()));
    if (depth > kMaxNesting + 1)
      return emitError(op->getLoc())
             << "regions nest past the limit of " << kMaxNesting;
    auto typeFits = [&](Type type) { return fits(type, kMaxSyntaxDepth); };
    if (!fits(Attribute(op->getAttrDictionary()), kMaxSyntaxDepth) ||
        !llvm::all_of(op->getResultTypes(), typeFits))
      return complain(op->getLoc());
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        for (BlockArgument argument : block.getArguments())
          if (!typeFits(argument.getType()) ||
              !fits(Attribute(argument.getLoc()), kMaxSyntaxDepth))
            return complain(op->getLoc());
        for (Operation &nested : block)
          if (failed(check(&nested, depth + 1)))
            return failure();
      }
    }
    return success();
  }

private:
  static LogicalResult complain(Location location) {
    return emitError(location)
           << "an attribute or type nests past the limit of "
           << kMaxSyntaxDepth;
  }

  bool fits(AffineExpr expr, int room) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    return !binary || (room > 0 && fits(binary.getLHS(), room - 1) &&
                       fits(binary.getRHS(), room - 1));
  }

  template <typename T>
  bool fits(T element, int room) {
    auto [entry, isNew] =
        leastRoom.try_emplace(element.getAsOpaquePointer(), room);
    if (!isNew && entry->second <= room)
      return true;
    entry->second = room;
    bool result = room > 0;
    auto visit = [&](auto nested) {
      result = result && fits(nested, room - 1);
    };
    if constexpr (std::is_same_v<T, Attribute>) {
      if (auto map = dyn_cast<AffineMapAttr>(element))
        llvm::for_each(map.getValue().getResults(), visit);
      if (auto set = dyn_cast<IntegerSetAttr>(element))
        llvm::for_each(set.getValue().getConstraints(), visit);
    }
    element.walkImmediateSubElements(visit, visit);
    return result;
  }

  llvm::DenseMap<const void *, int> leastRoom;
};

/// Upstream's verifier crashes on a transpose with an empty permutation, so
/// that becomes a cast which does nothing. No op has been verified yet.
WalkResult replaceScalarTranspose(linalg::TransposeOp op) {
  DenseI64ArrayAttr permutation = op.getPermutationAttr();
  if (!permutation || !permutation.empty())
    return WalkResult::advance();
  auto type = op->getNumResults() == 1
                  ? dyn_cast<RankedTensorType>(op->getResult(0).getType())
                  : nullptr;
  if (!type || type.getRank() != 0 ||
      !llvm::equal(op->getOperandTypes(), SmallVector<Type>(2, type)))
    return emitError(op.getLoc(),
                     "a transpose with an empty permutation takes "
                     "and gives tensors of rank 0 and of one type");
  IRRewriter(op).replaceOpWithNewOp<tensor::CastOp>(op, type,
                                                    op->getOperand(0));
  return WalkResult::advance();
}

} // namespace

OwningOpRef<ModuleOp> parseMlir(StringRef path, MLIRContext &context) {
  Location nowhere = UnknownLoc::get(&context);
  // Bytecode needs its resources aligned as they were in the file.
  auto file = llvm::MemoryBuffer::getFile(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/true,
      /*IsVolatile=*/false, llvm::Align(4096));
  if (!file) {
    emitError(nowhere) << "cannot read " << path << ": "
                       << file.getError().message();
    return nullptr;
  }
  if (StringRef text = (*file)->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    *file = llvm::MemoryBuffer::getMemBufferCopy(text, path);
  llvm::MemoryBufferRef contents = **file;
  // Resources of bytecode stay in the mapped file, and keep `sources` alive.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*file), llvm::SMLoc());

  bool isText = !isBytecode(contents);
  if (auto at = isText ? findDeepSyntax(contents.getBuffer()) : std::nullopt) {
    auto [line, column] = sources->getLineAndColumn(
        llvm::SMLoc::getFromPointer(contents.getBufferStart() + *at));
    emitError(FileLineColLoc::get(&context, path, line, column))
        << "the text nests past the limit of " << kMaxSyntaxDepth;
    return nullptr;
  }

  // The depth of bytecode is known only once it has been read, and MLIR reads
  // and destroys recursively. Each level takes some bytes of the file, so a
  // stack in proportion to it is enough. Pages that are not used cost nothing.
  constexpr size_t kMinStack = size_t{16} << 20, kMaxStack = size_t{2} << 30;
  std::optional<unsigned> stackBytes =
      std::min(kMinStack + 1024 * contents.getBufferSize(), kMaxStack);
  OwningOpRef<ModuleOp> result;
  llvm::thread(stackBytes, [&] {
    OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
        sources, ParserConfig(&context, /*verifyAfterParse=*/false));
    if (!module && !isText)
      emitError(nowhere) << path << " is truncated or corrupt, or is bytecode "
                         << "of another version of MLIR";
    if (module && succeeded(DepthChecker().check(*module, 0)) &&
        !module->walk(replaceScalarTranspose).wasInterrupted() &&
        succeeded(verify(*module)))
      result = std::move(module);
  }).join();
  return result;
}

} // namespace tercet
