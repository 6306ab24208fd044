// write_case INPUT DIRECTORY: writes the program that an input of the fuzzer
// stands for, as a conformance case.

#include "fuzz/generator/Generator.h"

#include "llvm/Support/MemoryBuffer.h"

static absl::Status writeCase(const char *input, const char *directory) {
  auto file = llvm::MemoryBuffer::getFile(input);
  if (!file)
    return absl::NotFoundError(file.getError().message());
  auto bytes = llvm::arrayRefFromStringRef((*file)->getBuffer());
  return tercet::fuzz::generate(bytes).test.write(directory);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: write_case INPUT DIRECTORY\n";
    return 2;
  }
  absl::Status status = writeCase(argv[1], argv[2]);
  if (!status.ok())
    llvm::errs() << argv[1] << ": " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
