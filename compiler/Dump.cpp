#include "compiler/Dump.h"

#include "runtime/os/AtomicFile.h"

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
  std::string text;
  llvm::raw_string_ostream out(text);
  print(out);
  if (absl::Status status = os::AtomicFile::write(
          (folder + "/" + name).str(), text, os::AtomicFile::Link::Replace);
      !status.ok())
    return emitError(loc, StringRef(status.message()));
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
