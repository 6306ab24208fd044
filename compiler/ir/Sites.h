// A site is one dispatch of the program, and later its launch. Profiles and
// `tercet check` report by site, and name it by the nodes that it computes.

#ifndef TERCET_COMPILER_IR_SITES_H
#define TERCET_COMPILER_IR_SITES_H

#include "llvm/ADT/StringRef.h"

namespace tercet {

/// On a dispatch: those nodes, as `describeLocation` gives them.
inline constexpr llvm::StringLiteral kNodesAttr = "tercet.nodes";

/// On a dispatch or a launch: its position in the artifact's table of sites.
inline constexpr llvm::StringLiteral kSiteAttr = "tercet.site";

} // namespace tercet

#endif // TERCET_COMPILER_IR_SITES_H
