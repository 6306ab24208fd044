#include "backends/hopper/codegen/Ptxas.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "compiler/TemporaryFolder.h"
#include "compiler/WriteFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/VersionTuple.h"

using namespace llvm;

namespace tercet::hopper {
namespace {

class TemporaryFile {
public:
  Error create(StringRef suffix) {
    if (Error error = folder.create())
      return error;
    path = folder.getPath("file." + suffix);
    return Error::success();
  }

  Expected<std::string> read() const {
    auto contents = MemoryBuffer::getFile(path);
    if (!contents)
      return createFileError(path, contents.getError());
    return (*contents)->getBuffer().str();
  }

  SmallString<128> path;

private:
  TemporaryFolder folder;
};

std::string locate() {
  if (const char *chosen = std::getenv("TERCET_PTXAS"))
    return chosen;
  std::string self = sys::fs::getMainExecutable("", nullptr);
  ErrorOr<std::string> found =
      sys::findProgramByName("ptxas", sys::path::parent_path(self));
  if (!found)
    found = sys::findProgramByName("ptxas");
  return found ? *found : "ptxas";
}

} // namespace

Expected<std::string> Ptxas::run(ArrayRef<StringRef> arguments) const {
  TemporaryFile log;
  if (Error error = log.create("log"))
    return error;
  SmallVector<StringRef> line = {path};
  append_range(line, arguments);
  std::string reason;
  int status = sys::ExecuteAndWait(
      path, line, std::nullopt, {StringRef(), log.path.str(), log.path.str()},
      0, 0, &reason);
  Expected<std::string> output = log.read();
  if (output && status != 0)
    return createStringError(reason + output->substr(0, 1000));
  return output;
}

std::optional<Ptxas> Ptxas::find() {
  Ptxas ptxas(locate());
  std::optional<std::string> banner =
      expectedToOptional(ptxas.run({"--version"}));
  VersionTuple version;
  if (!banner ||
      version.tryParse(
          StringRef(*banner).split("release ").second.split(',').first) ||
      version < VersionTuple(kFirstSoundRelease / 1000,
                             kFirstSoundRelease % 1000 / 10))
    return std::nullopt;
  ptxas.banner = *banner;
  return ptxas;
}

FailureOr<std::string> Ptxas::assemble(mlir::Location loc,
                                       StringRef ptx) const {
  Expected<std::string> cubin = [&]() -> Expected<std::string> {
    TemporaryFile input, output;
    if (Error error = joinErrors(input.create("ptx"), output.create("cubin")))
      return error;
    if (Error error = writeFile(std::string(input.path),
                                [&](raw_ostream &out) { out << ptx; }))
      return error;
    if (Error error =
            run({"-arch=sm_90a", input.path, "-o", output.path}).takeError())
      return error;
    return output.read();
  }();
  if (!cubin)
    return emitError(loc, "ptxas failed: ") << toString(cubin.takeError());
  return *cubin;
}

} // namespace tercet::hopper
