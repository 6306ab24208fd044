// record CASE DIRECTORY: makes a recording of a conformance case. It makes none
// if there is nothing to call.

#include "backends/Backends.h"
#include "compiler/Compile.h"
#include "conformance/bundle/Recording.h"
#include "conformance/harness/Case.h"
#include "reference/interpreter/Model.h"

#include "absl/status/status_macros.h"

#include <fstream>

using namespace tercet;
using namespace tercet::conformance;
using std::filesystem::path;

static absl::Status record(const path &source, const path &directory) {
  ABSL_ASSIGN_OR_RETURN(Case test, Case::read(source));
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
    llvm::errs() << "usage: record CASE DIRECTORY\n";
    return 2;
  }
  absl::Status status = record(argv[1], argv[2]);
  if (!status.ok())
    llvm::errs() << argv[1] << ": " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
