#include "cli/commands/LaunchFacts.h"

namespace tercet::cli {

LaunchFacts::LaunchFacts(const Session &session, const Event &launch)
    : site(launch.site.value_or(0)),
      device(abi::getDeviceOfQueue(launch.queue)) {
  const artifact::Contents &contents = session.getProgram().artifact.contents;
  kernel = contents.sites[site].kernel;
  kernelName = contents.kernelNames[kernel];
  nodes = contents.sites[site].nodes;

  const artifact::Executable &executable = session.getExecutable(device);
  target = executable.target;
  if (kernel < executable.paths.size())
    path = executable.paths[kernel];
  if (kernel < executable.configurations.size())
    configuration = executable.configurations[kernel];

  for (const artifact::Work &term : contents.work) {
    if (term.kernel != kernel)
      continue;
    double times = term.countTimes(launch.scalars);
    flops += term.flops * times;
    bytes += term.bytes * times;
  }
}

} // namespace tercet::cli
