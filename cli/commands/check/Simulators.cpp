#include "cli/commands/check/Simulators.h"

#include "cli/commands/LaunchFacts.h"
#include "reference/check/HostCall.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

#include <algorithm>

namespace tercet::cli {

/// Of an f32 matmul and of an elementwise function, on one Zen 3 core.
constexpr double kSimulatedFlops = 35e6, kSimulatedBytes = 20e6;
constexpr double kShortSeconds = 5;

static bool isSimulator(const Candidate &candidate) {
  return absl::StartsWith(candidate.name, "hopper-sim");
}

static double estimateSeconds(Session &session,
                              std::span<Tensor *const> inputs) {
  Trace trace;
  check::HostCall call(session, inputs, nullptr, &trace);
  double seconds = 0;
  for (const Event &event : trace)
    if (event.site) {
      LaunchFacts facts(session, event);
      seconds += facts.flops / kSimulatedFlops + facts.bytes / kSimulatedBytes;
    }
  return seconds;
}

std::vector<std::string> leaveOutSimulators(std::vector<Candidate> &candidates,
                                            std::string_view why) {
  std::vector<std::string> notes;
  if (std::ranges::all_of(candidates, isSimulator))
    return notes;
  for (const Candidate &candidate : candidates)
    if (isSimulator(candidate))
      notes.push_back(
          absl::StrFormat("not checked: %s, which %s; name it with --device",
                          candidate.name, why));
  std::erase_if(candidates, isSimulator);
  return notes;
}

void leaveOutSlowSimulators(Checked &checked, std::span<Tensor *const> inputs) {
  std::vector<Candidate> &candidates = checked.candidates;
  auto other = std::ranges::find_if_not(candidates, isSimulator);
  if (!checked.options.devices.empty() || other == candidates.end() ||
      std::ranges::none_of(candidates, isSimulator))
    return;
  if (double seconds = estimateSeconds(*other->session, inputs);
      seconds > kShortSeconds)
    std::ranges::move(
        leaveOutSimulators(
            candidates,
            absl::StrFormat("would take about %.0f s for each call", seconds)),
        std::back_inserter(checked.conclusion.notes));
}

} // namespace tercet::cli
