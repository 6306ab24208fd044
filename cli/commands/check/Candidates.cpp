#include "cli/commands/check/Candidates.h"

#include "backends/drivers/Drivers.h"
#include "cli/commands/Devices.h"
#include "cli/process/Console.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::cli {

absl::StatusOr<std::vector<Candidate>>
findCandidates(const CheckOptions &options) {
  std::vector<std::string> lists = options.devices;
  if (lists.empty()) {
    std::shared_ptr<const Program> given;
    if (!options.artifact.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          given, Program::load(options.artifact, artifact::Loading::Map));
    }
    for (auto [driver, ordinal, _] : findDistinctDevices(getDrivers()))
      if (!given || std::ranges::count(given->artifact.contents.executables,
                                       driver->getTarget(),
                                       &artifact::Executable::target) != 0)
        lists.push_back(absl::StrCat(driver->getName(), ":", ordinal));
    if (lists.empty())
      return absl::FailedPreconditionError(
          "the artifact has no code for any device of this machine");
  }
  std::vector<Candidate> candidates;
  for (const std::string &list : lists) {
    candidates.push_back({list});
    if (!isReference(list)) {
      ABSL_ASSIGN_OR_RETURN(candidates.back().devices,
                            findDevices(list, getDriversAndReference()));
    }
  }
  return candidates;
}

static std::vector<DeviceId>
listDevices(const std::vector<Candidate> &candidates) {
  std::vector<DeviceId> devices;
  for (const Candidate &candidate : candidates)
    devices.insert(devices.end(), candidate.devices.begin(),
                   candidate.devices.end());
  return devices;
}

static size_t countLongest(const std::vector<Candidate> &candidates) {
  size_t longest = 0;
  for (const Candidate &candidate : candidates)
    longest = std::max(longest, candidate.devices.size());
  return longest;
}

CompileOptions getCompileOptions(const std::vector<Candidate> &candidates,
                                 const WorkloadOptions &workload) {
  return completeFor(workload.compile, listDevices(candidates),
                     countLongest(candidates));
}

absl::Status openSessions(std::vector<Candidate> &candidates,
                          WorkloadOptions workload,
                          const std::string &artifact) {
  std::vector<DeviceId> devices = listDevices(candidates);
  if (devices.empty())
    return artifact.empty() ? absl::OkStatus()
                            : makeUndecidedError(
                                  "the reference runs no artifact, so nothing "
                                  "would be compared; add another --device");
  if (!artifact.empty())
    workload.path = artifact;
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<const Program> program,
      obtainProgram(workload, devices, countLongest(candidates)));
  for (Candidate &candidate : candidates)
    if (!candidate.devices.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          candidate.session,
          Session::create(program, candidate.devices, workload.device));
    }
  return absl::OkStatus();
}

const Program *findProgram(const std::vector<Candidate> &candidates) {
  for (const Candidate &candidate : candidates)
    if (candidate.session)
      return &candidate.session->getProgram();
  return nullptr;
}

std::vector<std::string>
noteUnusedTargets(const std::vector<Candidate> &candidates) {
  std::vector<std::string> notes;
  const artifact::Contents &contents =
      findProgram(candidates)->artifact.contents;
  std::set<std::string> labels;
  for (const Candidate &candidate : candidates)
    for (size_t i = 0; i < contents.countDevices(); ++i)
      labels.insert(candidate.session->getExecutable(i).getLabel());
  for (const artifact::Executable &code : contents.executables)
    if (!labels.contains(code.getLabel()))
      notes.push_back(absl::StrCat(
          "not checked: the code for ", printable(code.getLabel()),
          code.variant.empty()
              ? ", which no device here runs; `tercet devices` says why"
              : ", which is not the variant that this machine runs"));
  return notes;
}

} // namespace tercet::cli
