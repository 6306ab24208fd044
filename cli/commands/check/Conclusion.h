#ifndef TERCET_CLI_COMMANDS_CHECK_CONCLUSION_H
#define TERCET_CLI_COMMANDS_CHECK_CONCLUSION_H

#include "reference/check/Judgement.h"

#include <set>

namespace tercet::cli {

/// What a check says below its table, and how it ends.
class Conclusion {
public:
  /// `subject` says what the finding is of, and is followed by its detail.
  void add(const std::string &subject, const check::Finding &finding);
  bool has(check::Verdict verdict) const { return verdicts.contains(verdict); }

  /// Prints the notes. Succeeds only if each finding compared values.
  absl::Status conclude();

  std::vector<std::string> notes;

private:
  absl::Status explainDoubts() const;

  std::vector<std::string> mismatches;
  std::set<check::Verdict> verdicts;
};

/// As in `output 'y'`, with what leads on to the finding's detail.
std::string introduceOutput(const Signature &signature, size_t position,
                            const check::Finding &finding);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_CONCLUSION_H
