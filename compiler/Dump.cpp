#include "compiler/Dump.h"

#include "compiler/WriteFile.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace tercet {

LogicalResult dump(Location loc, const CompileOptions &options,
                   const Twine &name, function_ref<void(raw_ostream &)> print) {
  const std::string &folder = options.dumpDirectory;
  if (folder.empty())
    return success();
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    return emitError(loc, "cannot make the folder ")
           << folder << ": " << error.message();
  if (llvm::Error error = writeFile((folder + "/" + name).str(), print))
    return emitError(loc, "cannot write ") << llvm::toString(std::move(error));
  return success();
}

LogicalResult dump(Operation *op, const CompileOptions &options,
                   const Twine &name) {
  return dump(UnknownLoc::get(op->getContext()), options, name + ".mlir",
              [&](raw_ostream &out) {
                op->print(out, OpPrintingFlags()
                                   .elideLargeElementsAttrs(64)
                                   .elideLargeResourceString(1024)
                                   .useLocalScope());
              });
}

} // namespace tercet
