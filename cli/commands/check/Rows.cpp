#include "cli/commands/check/Rows.h"

#include "cli/process/Console.h"
#include "runtime/error/Printable.h"

#include "absl/strings/str_format.h"

namespace tercet::cli {

using reference::Array;

static std::string formatType(const Array &array) {
  return absl::StrCat(reference::getName(array.getType()),
                      formatShape(array.getShape()));
}

static absl::Status printCells(const std::array<std::string, 8> &cells) {
  showProgress("");
  return print(absl::StrFormat(
      "%-12s  %-6s  %-20s  %-16s  %-9s  %-7s  %-7s  %s\n", cells[0], cells[1],
      cells[2], cells[3], cells[4], cells[5], cells[6], cells[7]));
}

absl::Status printHeading(const std::string &first, const std::string &second) {
  return printCells({first, second, "type", "compared", "result", "error",
                     "allowed", "node"});
}

absl::Status printRow(const std::string &first, const std::string &second,
                      const Array *array, const check::Comparison &comparison,
                      const std::string &node) {
  const check::Finding &finding = comparison.finding;
  bool isSample = array && comparison.count < array->getCount();
  // An output has mostly been replaced by the device's own, and so has none.
  bool hasErrors = array && !finding.isOfOutput;
  return printCells(
      {first, second, array ? formatType(*array) : "-",
       !array     ? "-"
       : isSample ? absl::StrCat(comparison.count, " of ", array->getCount())
                  : "all",
       std::string(comparison.isDeferred ? "loose" : getName(finding.verdict)),
       hasErrors ? absl::StrFormat("%.2g", finding.error) : "-",
       hasErrors ? absl::StrFormat("%.2g", finding.allowance) : "-",
       printable(node)});
}

} // namespace tercet::cli
