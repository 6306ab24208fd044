#include "compiler/Tuning.h"

#include "compiler/WriteFile.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet {
namespace {

using Reading = Configuration::Reading;

void apply(Configuration &configuration, const Reading &reading,
           StringRef value) {
  (reading.part == 0 ? configuration : configuration.parts[reading.part - 1])
      .set(reading.name, value);
}

/// Nothing if the emitter refuses the configuration.
std::optional<std::vector<Reading>> listReadings(const CodeGenerator &generator,
                                                 func::FuncOp kernel,
                                                 Configuration configuration) {
  std::vector<Reading> readings;
  configuration.readings = &readings;
  if (failed(generator.emit(kernel, configuration, "trial")))
    return std::nullopt;
  return readings;
}

} // namespace

Configuration vary(const CodeGenerator &generator, func::FuncOp kernel,
                   const Configuration &chosen, int variation) {
  std::set<std::string> seen = {chosen.print()};
  for (const Reading &reading :
       listReadings(generator, kernel, chosen).value_or(std::vector<Reading>()))
    for (const std::string &value : reading.allowed) {
      Configuration varied = chosen;
      apply(varied, reading, value);
      if (value == reading.answer)
        continue;
      std::optional<std::vector<Reading>> answers =
          listReadings(generator, kernel, varied);
      if (!answers)
        continue;
      for (const Reading &answer : *answers)
        apply(varied, answer, answer.answer);
      if (seen.insert(varied.print()).second && --variation == 0)
        return varied;
    }
  return chosen;
}

LogicalResult reportTuningKeys(MLIRContext &context, ArrayRef<std::string> keys,
                               const CompileOptions &options) {
  auto unused = llvm::count_if(options.tuning, [&](const auto &entry) {
    return !llvm::is_contained(keys, entry.first);
  });
  if (unused != 0 && options.warn)
    options.warn(llvm::formatv("{0} of the tuning file's {1} entries match no "
                               "kernel; it may be for another model, device or "
                               "version, or for other options",
                               unused, options.tuning.size())
                     .str());
  if (options.keysPath.empty())
    return success();
  if (llvm::Error error = writeFile(options.keysPath, [&](raw_ostream &out) {
        llvm::interleave(keys, out, "\n");
      }))
    return emitError(UnknownLoc::get(&context), toString(std::move(error)));
  return success();
}

} // namespace tercet
