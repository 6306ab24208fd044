#include "compiler/codegen/native/Link.h"

#include "compiler/TemporaryFolder.h"
#include "compiler/WriteFile.h"

#include "lld/Common/Driver.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;

namespace tercet {
namespace {

/// compiler-rt, which LLVM calls for what a CPU lacks, such as f16 conversion.
constexpr unsigned char kBuiltins[] = {
// NOLINTNEXTLINE(bugprone-string-literal-with-embedded-nul): binary data
#embed "libclang_rt.builtins-x86_64.a"
};

llvm::Error runLinker(ArrayRef<std::string> arguments) {
  SmallVector<const char *> line = {"ld.lld", "--shared", "--threads=1"};
  for (const std::string &argument : arguments)
    line.push_back(argument.c_str());
  std::string log;
  llvm::raw_string_ostream stream(log);
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  if (lld::lldMain(line, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode)
    return llvm::createStringError(log);
  return llvm::Error::success();
}

/// A shared object may leave any symbol for its loader to find, and ours may
/// leave only those of the C library.
llvm::Error checkSymbols(llvm::MemoryBufferRef linked) {
  // Looking in libm also looks in libc, which it needs.
  static auto library = llvm::sys::DynamicLibrary::getLibrary("libm.so.6");
  // Not ELFObjectFile itself. The program would export its copy of that
  // template, and a Vulkan driver with another LLVM would then call it.
  auto object = llvm::object::ObjectFile::createELFObjectFile(linked);
  if (!object)
    return object.takeError();
  for (llvm::object::ELFSymbolRef symbol :
       cast<llvm::object::ELFObjectFileBase>(**object)
           .getDynamicSymbolIterators()) {
    std::string name = llvm::cantFail(symbol.getName()).str();
    if ((llvm::cantFail(symbol.getFlags()) &
         llvm::object::SymbolRef::SF_Undefined) &&
        !library.getAddressOfSymbol(name.c_str()))
      return llvm::createStringError("nothing defines the symbol " + name);
  }
  return llvm::Error::success();
}

llvm::Expected<std::string> link(ArrayRef<std::string> objects,
                                 ArrayRef<Alias> aliases) {
  // The linker would take an empty file for a script that says nothing.
  for (const std::string &object : objects)
    if (llvm::identify_magic(object) != llvm::file_magic::elf_relocatable)
      return llvm::createStringError("some code was never generated");
  TemporaryFolder folder;
  if (llvm::Error error = folder.create())
    return error;
  auto path = [&](const Twine &name) { return folder.getPath(name); };

  SmallVector<StringRef> inputs(objects.begin(), objects.end());
  inputs.push_back(llvm::toStringRef(ArrayRef(kBuiltins)));
  SmallVector<std::string> arguments;
  for (StringRef input : inputs) {
    arguments.push_back(path(Twine(arguments.size())));
    if (llvm::Error error = writeFile(arguments.back(),
                                      [&](raw_ostream &out) { out << input; }))
      return error;
  }

  // Linking with an empty library of libm's name records the need for the real
  // one, without reading anything from the machine that compiles.
  if (llvm::Error error = runLinker({"-m", "elf_x86_64", arguments.back(),
                                     "--soname=libm.so.6", "-o", path("libm")}))
    return error;
  for (const Alias &alias : aliases)
    arguments.push_back("--defsym=" + alias.name + "=" + alias.function);
  arguments.append({path("libm"), "-Bsymbolic", "--strip-all",
                    "--hash-style=gnu", "-z", "now", "-o", path("out")});
  if (llvm::Error error = runLinker(arguments))
    return error;
  auto linked = llvm::MemoryBuffer::getFile(path("out"));
  if (!linked)
    return llvm::errorCodeToError(linked.getError());
  if (llvm::Error error = checkSymbols(**linked))
    return error;
  return (*linked)->getBuffer().str();
}

} // namespace

FailureOr<std::string> linkSharedObject(Location loc,
                                        ArrayRef<std::string> objects,
                                        ArrayRef<Alias> aliases) {
  llvm::Expected<std::string> linked = link(objects, aliases);
  if (!linked)
    return emitError(loc, "cannot link: ")
           << llvm::toString(linked.takeError());
  return *linked;
}

} // namespace tercet
