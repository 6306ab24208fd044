#include "cli/commands/TraceFile.h"

#include "cli/commands/Json.h"
#include "runtime/os/AtomicFile.h"

#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::cli {

using Microseconds = std::chrono::duration<double, std::micro>;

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
    events.push_back(
        {{"ph", "X"},
         {"name",
          event.kernel ? contents.kernelNames[*event.kernel]
          : event.source == event.target
              ? "copy"
              : absl::StrCat("transfer ", event.source, " -> ", event.target)},
         {"pid", 1},
         {"tid", getTrack(event.queue)},
         {"ts", Microseconds(event.start - first->start).count()},
         {"dur", Microseconds(event.duration).count()}});
    if (!event.kernel)
      events.back()["args"] = {{"bytes", event.bytes}};
  }
  return os::AtomicFile::write(path, formatJson({{"traceEvents", events}}));
}

} // namespace tercet::cli
