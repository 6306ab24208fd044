#ifndef TERCET_CLI_COMMANDS_CHECK_CANDIDATES_H
#define TERCET_CLI_COMMANDS_CHECK_CANDIDATES_H

#include "cli/commands/Commands.h"

namespace tercet::cli {

/// One list of devices under test.
struct Candidate {
  std::string name;
  /// None for the reference itself.
  std::vector<DeviceId> devices;
  std::unique_ptr<Session> session;
};

/// Those of `--device`, or one of each kind. Their sessions are not open yet.
absl::StatusOr<std::vector<Candidate>>
findCandidates(const CheckOptions &options);

/// The options with which `openSessions` compiles.
CompileOptions getCompileOptions(const std::vector<Candidate> &candidates,
                                 const WorkloadOptions &workload);

/// Gives all of them one program: `artifact`, or else the model, compiled.
absl::Status openSessions(std::vector<Candidate> &candidates,
                          WorkloadOptions workload,
                          const std::string &artifact);

/// That program, or null if only the reference is under test.
const Program *findProgram(const std::vector<Candidate> &candidates);

/// A note for each executable of the program that no candidate runs.
std::vector<std::string>
noteUnusedTargets(const std::vector<Candidate> &candidates);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_CANDIDATES_H
