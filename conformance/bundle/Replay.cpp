// replay DEVICE DIRECTORY: makes the calls of a recording. It prints a line
// that describes the device, and one with the worst verdict. Details go to
// standard error. The exit status is 1 for a mismatch or an error.

#include "backends/drivers/Drivers.h"
#include "conformance/bundle/Recording.h"
#include "reference/check/Judgement.h"
#include "runtime/Session.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

using namespace tercet;
using namespace tercet::conformance;
using check::Finding;
using check::Verdict;
using std::filesystem::path;

static absl::StatusOr<std::vector<Finding>> replay(Session &session,
                                                   RecordedCall call) {
  const Signature &signature = session.getProgram().signature;
  if (call.expected.status.ok() &&
      call.expected.outputs.size() != signature.getOutputs().size())
    return absl::DataLossError("the recording is of another program");
  std::vector<Tensor> outputs(signature.getOutputs().size());
  std::vector<Tensor *> from, to;
  for (formats::HostTensor &input : call.inputs)
    from.push_back(&input.tensor);
  for (Tensor &output : outputs)
    to.push_back(&output);
  absl::Status status = session.call(from, to);

  std::vector<std::vector<char>> copies;
  for (Tensor &output : outputs)
    if (output.hasValue()) {
      std::vector<char> &bytes = copies.emplace_back(output.getContents().size);
      ABSL_RETURN_IF_ERROR(output.copyToHost(bytes.data()));
      ABSL_ASSIGN_OR_RETURN(output,
                            Tensor::borrow(output.getType(), output.getShape(),
                                           bytes.data(), bytes.size()));
    }
  return check::judge(call.expected, signature,
                      check::Tolerances(outputs.size()), status, outputs);
}

static absl::StatusOr<Finding> replay(std::string_view device,
                                      const path &directory) {
  ABSL_ASSIGN_OR_RETURN(std::vector<DeviceId> devices,
                        findDevices(device, getDrivers()));
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        Program::load(directory / kRecordedArtifact));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                        Session::create(program, devices, {}));
  // At once, since a kernel may never end.
  absl::PrintF("%s\n", session->getDevice(0)->describe());
  std::fflush(stdout);
  std::optional<Finding> worst;
  for (int number = 0;
       number == 0 || exists(directory / std::to_string(number)); ++number) {
    ABSL_ASSIGN_OR_RETURN(
        RecordedCall call,
        RecordedCall::read(directory / std::to_string(number)));
    ABSL_ASSIGN_OR_RETURN(std::vector<Finding> findings,
                          replay(*session, std::move(call)));
    for (const Finding &finding : findings)
      if (finding.verdict != Verdict::Empty &&
          (!worst || finding.verdict > worst->verdict))
        worst = {.verdict = finding.verdict,
                 .detail = absl::StrCat("call ", number, ": ", finding.detail)};
  }
  return worst.value_or(Finding{Verdict::Empty});
}

int main(int argc, char **argv) {
  if (argc != 3) {
    absl::FPrintF(stderr, "usage: replay DEVICE DIRECTORY\n");
    return 2;
  }
  absl::StatusOr<Finding> finding = replay(argv[1], argv[2]);
  if (!finding.ok()) {
    absl::FPrintF(stderr, "%s\n", finding.status().message());
    return 1;
  }
  absl::PrintF("%s\n", getName(finding->verdict));
  if (finding->verdict >= Verdict::Undecided)
    absl::FPrintF(stderr, "%s\n", finding->detail);
  return finding->verdict == Verdict::Mismatch ? 1 : 0;
}
