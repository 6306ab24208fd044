// Spreading a program over logical devices. That changes no result, so these
// choices are apart from all others.

#ifndef TERCET_FUZZ_GENERATOR_DEVICES_H
#define TERCET_FUZZ_GENERATOR_DEVICES_H

#include "compiler/Options.h"
#include "fuzz/generator/Draft.h"

namespace tercet::fuzz {

/// Says where the ops of a step run. Each `choice` is another way, and 0 none.
void placeStep(Draft &draft, llvm::ArrayRef<mlir::Operation *> ops,
               Node &result, int64_t choice);

/// Pins or shards some arguments and results. A donated one follows its input.
void placeBoundary(Draft &draft, mlir::func::FuncOp function,
                   const CompileOptions &options, int64_t choice);

/// Two sharded ops on a new input, between which all devices exchange parts.
Node addCollective(Draft &draft, Node);

// These keep the type and the shape of `x`, and cross devices at every edge.

/// Two independent ops on `x`, and one that combines them.
Node addDiamond(Draft &draft, Node x);
/// Sends `x` away, updates it where it was, and then combines the two.
Node addPingPong(Draft &draft, Node x);

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_DEVICES_H
