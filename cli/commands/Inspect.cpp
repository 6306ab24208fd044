#include "cli/commands/Commands.h"
#include "cli/commands/Json.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tercet::cli {

using Parameters = std::span<const Signature::Parameter>;

static size_t countWeightBytes(const Program &program) {
  size_t bytes = 0;
  for (std::span<const char> weight : program.artifact.weights)
    bytes += weight.size();
  return bytes;
}

static size_t countWeightBytes(const Program &program,
                               const artifact::Placement &placement,
                               const artifact::Executable &executable) {
  size_t bytes = 0;
  for (uint32_t slot : placement.constants)
    bytes += program.artifact.weights[executable.constants[slot]].size();
  return bytes;
}

/// Of the transfers whose `end` is the device and whose size is static, each
/// counted once.
static uint64_t countStaticBytes(const artifact::Contents &contents,
                                 uint32_t artifact::Transfer::*end,
                                 size_t device) {
  uint64_t bytes = 0;
  for (const artifact::Transfer &transfer : contents.transfers)
    if (transfer.*end == device && !transfer.isDynamic)
      bytes += transfer.bytes;
  return bytes;
}

static Json describeDevices(const Program &program) {
  const artifact::Contents &contents = program.artifact.contents;
  Json devices = Json::array();
  for (const artifact::Placement &placement : contents.placements) {
    Json weights = Json::object();
    for (const artifact::Executable &executable : contents.executables)
      weights[executable.getLabel()] =
          countWeightBytes(program, placement, executable);
    size_t device = devices.size();
    devices.push_back(
        {{"weight_bytes", weights},
         {"static_bytes_sent",
          countStaticBytes(contents, &artifact::Transfer::source, device)},
         {"static_bytes_received",
          countStaticBytes(contents, &artifact::Transfer::target, device)},
         {"kernels", placement.kernels}});
  }
  return devices;
}

static Json describeTransfers(const artifact::Contents &contents) {
  Json transfers = Json::array();
  for (const artifact::Transfer &transfer : contents.transfers)
    transfers.push_back(
        {{"source", transfer.source},
         {"target", transfer.target},
         {"executor", transfer.executor},
         {"type", transfer.type},
         {"bytes", transfer.isDynamic ? Json() : Json(transfer.bytes)},
         {"origin", transfer.origin},
         {"collective",
          transfer.collective.empty() ? Json() : Json(transfer.collective)}});
  return transfers;
}

static Json toJson(Parameters parameters) {
  Json list = Json::array();
  for (const Signature::Parameter &parameter : parameters) {
    Json shape = Json::array();
    for (const artifact::Dimension &dimension : parameter.shape)
      shape.push_back(dimension.size           ? Json(*dimension.size)
                      : dimension.name.empty() ? Json()
                                               : Json(dimension.name));
    list.push_back({{"name", parameter.name},
                    {"type", parameter.elementType},
                    {"shape", shape},
                    {"device", parameter.device}});
    if (!parameter.parts.empty())
      list.back()["shards"] = {{"parts", parameter.parts},
                               {"devices", parameter.devices}};
    if (parameter.donatedTo)
      list.back()["donated_to"] = *parameter.donatedTo;
  }
  return list;
}

static Json toJson(const Program &program) {
  const artifact::Contents &contents = program.artifact.contents;
  Json targets = Json::array();
  for (const artifact::Executable &executable : contents.executables)
    targets.push_back({{"name", executable.target},
                       {"features", executable.features},
                       {"code_bytes", executable.code.size()},
                       {"variant", executable.variant},
                       {"paths", executable.paths},
                       {"configurations", executable.configurations}});
  return {{"format_version", program.artifact.formatVersion},
          {"file_bytes", program.artifact.file.getBytes().size()},
          {"inputs", toJson(program.signature.getInputs())},
          {"outputs", toJson(program.signature.getOutputs())},
          {"targets", targets},
          {"weight_count", program.artifact.weights.size()},
          {"weight_bytes", countWeightBytes(program)},
          {"kernels", contents.kernelNames},
          {"devices", describeDevices(program)},
          {"transfers", describeTransfers(contents)}};
}

static std::string toText(Parameters parameters, bool showsDevices) {
  std::string text;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Signature::Parameter &parameter = parameters[i];
    absl::StrAppendFormat(&text, "%4d  %s%s%s", i, printable(parameter.name),
                          parameter.name.empty() ? "" : ": ",
                          parameter.formatType());
    if (!parameter.parts.empty())
      absl::StrAppendFormat(&text, ", in %s shards on devices %s",
                            absl::StrJoin(parameter.parts, " x "),
                            absl::StrJoin(parameter.devices, " "));
    else if (showsDevices)
      absl::StrAppendFormat(&text, ", on device %d", parameter.device);
    if (parameter.donatedTo)
      absl::StrAppendFormat(&text, ", donated to output %d",
                            *parameter.donatedTo);
    text += '\n';
  }
  return text;
}

static std::string placementToText(const Program &program) {
  const artifact::Contents &contents = program.artifact.contents;
  std::string text = "devices\n";
  for (size_t i = 0; i < contents.placements.size(); ++i) {
    const artifact::Placement &placement = contents.placements[i];
    absl::StrAppendFormat(&text, "%4d  weights:", i);
    for (const artifact::Executable &executable : contents.executables)
      absl::StrAppendFormat(&text, " %d bytes (%s),",
                            countWeightBytes(program, placement, executable),
                            printable(executable.getLabel()));
    absl::StrAppendFormat(
        &text,
        " sends %d and receives %d bytes of static size\n      kernels: %s\n",
        countStaticBytes(contents, &artifact::Transfer::source, i),
        countStaticBytes(contents, &artifact::Transfer::target, i),
        placement.kernels.empty() ? "none"
                                  : absl::StrJoin(placement.kernels, " "));
  }
  text += "transfers\n";
  for (const artifact::Transfer &transfer : contents.transfers)
    absl::StrAppendFormat(
        &text, "%4d -> %d  %s  %s, %d bytes%s, from %s%s\n", transfer.source,
        transfer.target, transfer.executor == transfer.source ? "push" : "pull",
        printable(transfer.type), transfer.bytes,
        transfer.isDynamic ? " times its dynamic sizes" : "",
        printable(transfer.origin),
        transfer.collective.empty()
            ? ""
            : " (" + printable(transfer.collective) + ")");
  return text;
}

static std::string toText(const Program &program) {
  const artifact::Contents &contents = program.artifact.contents;
  bool isSpread = contents.countDevices() > 1;
  std::string text = absl::StrFormat(
      "format %d, %d bytes, of which %d in %d weights\n"
      "inputs\n%soutputs\n%stargets\n",
      program.artifact.formatVersion, program.artifact.file.getBytes().size(),
      countWeightBytes(program), program.artifact.weights.size(),
      toText(program.signature.getInputs(), isSpread),
      toText(program.signature.getOutputs(), isSpread));
  for (const artifact::Executable &executable : contents.executables)
    absl::StrAppendFormat(
        &text, "      %s: %d bytes of code, needs %s\n",
        printable(executable.getLabel()), executable.code.size(),
        executable.features.empty()
            ? "no optional feature"
            : printable(absl::StrJoin(executable.features, " ")));
  text += "kernels\n";
  for (size_t i = 0; i < contents.kernelNames.size(); ++i) {
    absl::StrAppendFormat(&text, "%4d  %s", i,
                          printable(contents.kernelNames[i]));
    for (const artifact::Executable &executable : contents.executables)
      if (i < executable.paths.size())
        absl::StrAppendFormat(&text, "  (%s: %s)",
                              printable(executable.getLabel()),
                              printable(executable.paths[i]));
    text += '\n';
    for (const artifact::Executable &executable : contents.executables)
      if (i < executable.configurations.size())
        absl::StrAppendFormat(&text, "        %s: %s\n",
                              printable(executable.getLabel()),
                              printable(executable.configurations[i]));
  }
  return isSpread ? text + placementToText(program) : text;
}

absl::Status inspect(const std::string &path, bool json) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        Program::load(path, artifact::Loading::Map));
  return json ? printJson(toJson(*program)) : print(toText(*program));
}

} // namespace tercet::cli
