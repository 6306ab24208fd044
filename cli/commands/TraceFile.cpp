#include "cli/commands/TraceFile.h"

#include "cli/commands/Json.h"
#include "cli/commands/LaunchFacts.h"
#include "runtime/os/AtomicFile.h"

#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::cli {

using Microseconds = std::chrono::duration<double, std::micro>;

static void describeLaunch(const Session &session, const Event &launch,
                           Json &event) {
  LaunchFacts facts(session, launch);
  double seconds = std::chrono::duration<double>(launch.duration).count();
  event["name"] = facts.getName();
  event["args"] = {{"layer", facts.site},
                   {"nodes", facts.nodes},
                   {"kernel", facts.kernelName},
                   {"path", facts.path},
                   {"configuration", facts.configuration},
                   {"flops_per_second", facts.flops / seconds},
                   {"bytes_per_second", facts.bytes / seconds}};
}

absl::Status writeTrace(const Session &session, const Trace &trace,
                        const std::string &path) {
  const artifact::Contents &contents = session.getProgram().artifact.contents;
  // Viewers keep 0 for the idle task.
  auto getTrack = [](size_t queue) { return queue + 1; };
  Json events = Json::array();
  for (size_t device = 0; device < contents.countDevices(); ++device)
    for (bool copies : {false, true})
      events.push_back(
          {{"ph", "M"},
           {"name", "thread_name"},
           {"pid", 1},
           {"tid", getTrack(abi::getQueue(device, copies))},
           {"args",
            {{"name",
              absl::StrCat("device ", device,
                           copies ? " transfers (" : " kernels (",
                           session.getDevice(device)->describe(), ")")}}}});

  auto first = std::ranges::min_element(trace, {}, &Event::start);
  for (const Event &event : trace) {
    events.push_back({{"ph", "X"},
                      {"name", event.source == event.target
                                   ? "copy"
                                   : absl::StrCat("transfer ", event.source,
                                                  " -> ", event.target)},
                      {"pid", 1},
                      {"tid", getTrack(event.queue)},
                      {"ts", Microseconds(event.start - first->start).count()},
                      {"dur", Microseconds(event.duration).count()}});
    events.back()["args"] = {{"bytes", event.bytes}};
    if (event.site)
      describeLaunch(session, event, events.back());
  }
  return os::AtomicFile::write(path, formatJson({{"traceEvents", events}}));
}

} // namespace tercet::cli
