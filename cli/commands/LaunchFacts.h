#ifndef TERCET_CLI_COMMANDS_LAUNCHFACTS_H
#define TERCET_CLI_COMMANDS_LAUNCHFACTS_H

#include "runtime/Session.h"

namespace tercet::cli {

/// What the artifact says of a launch that a trace holds.
struct LaunchFacts {
  LaunchFacts(const Session &session, const Event &launch);

  /// Its principal node, or its kernel if the artifact names no nodes.
  const std::string &getName() const {
    return nodes.empty() ? kernelName : nodes.front();
  }

  size_t site;
  size_t device;
  size_t kernel;
  std::string kernelName;
  std::vector<std::string> nodes;
  std::string target;
  std::string path;
  std::string configuration;
  double flops = 0;
  double bytes = 0;
};

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_LAUNCHFACTS_H
