#include "compiler/frontend/ModelFolder.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/checkpoint/CheckpointImport.h"

using namespace mlir;

FailureOr<tercet::GenaiExport> tercet::readGenaiConfig(StringRef folder,
                                                       MLIRContext &context) {
  using namespace frontend;
  Problem problem;
  std::string path = (folder.rtrim('/') + "/" + kGenaiConfig).str();
  Settings model = readJson(path, problem).getGroup("model"),
           decoder = model.getGroup("decoder"),
           inputs = decoder.getGroup("inputs"),
           outputs = decoder.getGroup("outputs");
  auto getName = [](Settings &names, StringRef usual) {
    return names.has(usual) ? names.getText(usual) : usual.str();
  };
  std::string file = decoder.getText("filename");
  GenaiExport found{.path = (folder.rtrim('/') + "/" + file).str(),
                    .context = model.getSize("context_length"),
                    .isForCuda = decoder.getGroup("session_options")
                                     .hasKeyInList("provider_options", "cuda"),
                    .tokens = getName(inputs, "input_ids"),
                    .positions = getName(inputs, "position_ids"),
                    .mask = getName(inputs, "attention_mask"),
                    .logits = getName(outputs, "logits")};
  if (std::optional<std::string> why = explainIfOutside(path, file))
    problem.report(escape(path) + " names the model " + quote(file) + *why);
  if (problem)
    return LogicalResult(emitError(UnknownLoc::get(&context)) << problem.text);
  return found;
}
