#include "cli/Commands.h"
#include "cli/Json.h"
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
                    {"shape", shape}});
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
                       {"paths", executable.paths}});
  return {{"format_version", program.artifact.formatVersion},
          {"file_bytes", program.artifact.file.getBytes().size()},
          {"inputs", toJson(program.signature.getInputs())},
          {"outputs", toJson(program.signature.getOutputs())},
          {"targets", targets},
          {"weight_count", program.artifact.weights.size()},
          {"weight_bytes", countWeightBytes(program)},
          {"kernels", contents.kernelNames}};
}

static std::string toText(Parameters parameters) {
  std::string text;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Signature::Parameter &parameter = parameters[i];
    absl::StrAppendFormat(&text, "%4d  %s%s%s", i, printable(parameter.name),
                          parameter.name.empty() ? "" : ": ",
                          parameter.formatType());
    if (parameter.donatedTo)
      absl::StrAppendFormat(&text, ", donated to output %d",
                            *parameter.donatedTo);
    text += '\n';
  }
  return text;
}

static std::string toText(const Program &program) {
  const artifact::Contents &contents = program.artifact.contents;
  std::string text = absl::StrFormat(
      "format %d, %d bytes, of which %d in %d weights\n"
      "inputs\n%soutputs\n%stargets\n",
      program.artifact.formatVersion, program.artifact.file.getBytes().size(),
      countWeightBytes(program), program.artifact.weights.size(),
      toText(program.signature.getInputs()),
      toText(program.signature.getOutputs()));
  for (const artifact::Executable &executable : contents.executables)
    absl::StrAppendFormat(
        &text, "      %s: %d bytes of code, needs %s\n",
        printable(executable.target), executable.code.size(),
        executable.features.empty()
            ? "no optional feature"
            : printable(absl::StrJoin(executable.features, " ")));
  text += "kernels\n";
  for (size_t i = 0; i < contents.kernelNames.size(); ++i) {
    absl::StrAppendFormat(&text, "%4d  %s", i,
                          printable(contents.kernelNames[i]));
    for (const artifact::Executable &executable : contents.executables)
      if (i < executable.paths.size())
        absl::StrAppendFormat(&text, "  (%s: %s)", printable(executable.target),
                              printable(executable.paths[i]));
    text += '\n';
  }
  return text;
}

absl::Status inspect(const std::string &path, bool json) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        Program::load(path));
  return json ? printJson(toJson(*program)) : print(toText(*program));
}

} // namespace tercet::cli
