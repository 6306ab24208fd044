// record CASE|INPUT DIRECTORY: makes a recording of a conformance case, or of
// the program that an input of the fuzzer stands for. It makes none if there is
// nothing to call.

#include "backends/Backends.h"
#include "compiler/Compile.h"
#include "conformance/bundle/Recording.h"
#include "conformance/reference/Model.h"
#include "fuzz/generator/Generator.h"

#include "absl/status/status_macros.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fstream>

using namespace tercet;
using namespace tercet::conformance;
using std::filesystem::path;

static absl::StatusOr<Case> readCase(const path &source) {
  if (is_directory(source))
    return Case::read(source);
  auto file = llvm::MemoryBuffer::getFile(source.string());
  if (!file)
    return absl::NotFoundError(file.getError().message());
  return fuzz::generate(llvm::arrayRefFromStringRef((*file)->getBuffer())).test;
}

static absl::Status record(const path &source, const path &directory) {
  ABSL_ASSIGN_OR_RETURN(Case test, readCase(source));
  if (test.calls.empty())
    return absl::OkStatus();
  create_directories(directory);
  path program = directory / test.programName;
  std::ofstream(program) << test.program;
  test.options.targets = {"hopper", "vulkan"};
  test.options.profiles.clear();
  ABSL_RETURN_IF_ERROR(compile(program, directory / kRecordedArtifact,
                               test.options, getBackends()));
  ABSL_ASSIGN_OR_RETURN(reference::Model model,
                        reference::Model::load(program, test.options));
  for (auto [number, call] : llvm::enumerate(test.calls)) {
    std::vector<Tensor> tensors;
    for (const Input &input : call.inputs)
      tensors.push_back(input.data.lend());
    auto inputs = llvm::to_vector(llvm::make_pointer_range(tensors));
    ABSL_RETURN_IF_ERROR(RecordedCall::write(
        directory / std::to_string(number), model.getSignature(), inputs,
        model.evaluate(inputs, reference::Latitude::kBound)));
  }
  return absl::OkStatus();
}

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: record CASE|INPUT DIRECTORY\n";
    return 2;
  }
  absl::Status status = record(argv[1], argv[2]);
  if (!status.ok())
    llvm::errs() << argv[1] << ": " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
