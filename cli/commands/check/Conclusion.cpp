#include "cli/commands/check/Conclusion.h"

#include "cli/process/Console.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tercet::cli {

using check::Finding;
using check::Verdict;

std::string introduceOutput(const Signature &signature, size_t position,
                            const Finding &finding) {
  const std::string &name = signature.getOutputs()[position].name;
  return absl::StrCat("output ",
                      name.empty() ? absl::StrCat(position) : quote(name),
                      finding.verdict == Verdict::Mismatch ? " " : ": ");
}

void Conclusion::add(const std::string &subject, const Finding &finding) {
  verdicts.insert(finding.verdict);
  if (!finding.detail.empty())
    (finding.verdict == Verdict::Mismatch ? mismatches : notes)
        .push_back(subject + finding.detail);
}

absl::Status Conclusion::conclude() {
  if (has(Verdict::Sampled))
    notes.emplace_back(
        "sampled: the proved bound is too wide to be of use, so the "
        "tolerance comes from perturbing the reference");
  if (!notes.empty())
    ABSL_RETURN_IF_ERROR(print("\n" + absl::StrJoin(notes, "\n") + "\n"));
  if (mismatches.empty())
    return explainDoubts();
  constexpr size_t kMaxLines = 5;
  if (size_t count = mismatches.size(); count > kMaxLines) {
    mismatches.resize(kMaxLines);
    mismatches.push_back(absl::StrCat("and ", count - kMaxLines, " more"));
  }
  return absl::FailedPreconditionError(absl::StrJoin(mismatches, "\n"));
}

absl::Status Conclusion::explainDoubts() const {
  std::vector<std::string_view> doubts;
  if (has(Verdict::Empty))
    doubts.emplace_back("empty: an output has no elements, so no values were "
                        "compared; choose other sizes with --dim or --input");
  if (has(Verdict::BothFail))
    doubts.emplace_back("both fail: no values were compared; choose valid "
                        "inputs with --dim or --input");
  if (has(Verdict::Undecided))
    doubts.emplace_back(
        "UNDECIDED: nothing is seen to be wrong, but a wrong result could "
        "pass; try other inputs with --dim or --input, or a part of the "
        "model");
  if (verdicts.empty())
    doubts.emplace_back("the model has no outputs, so nothing was compared");
  return doubts.empty() ? absl::OkStatus()
                        : makeUndecidedError(absl::StrJoin(doubts, "\n"));
}

} // namespace tercet::cli
