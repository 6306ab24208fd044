// Dividing a program among logical devices. Each pass has a before and after
// example in test/, under the pass's own name.

include "mlir/Pass/PassBase.td"

def SplitPipeline : Pass<"tercet-split-pipeline", "mlir::func::FuncOp"> {
  let summary = "Pins the readers of weights to stages of equal weight bytes";
  let options = [
    Option<"devices", "devices", "int64_t", "2", "How many stages">,
  ];
}

def Shard : Pass<"tercet-shard", "mlir::func::FuncOp"> {
  let summary = "Cuts ops into pieces, each pinned to a device";
  let description = [{
    An op is cut as its grid says, or else as its operands are. Each piece asks
    for the parts of tensors that it reads, which is all that gathers, sums and
    halos take (Pieces.h). Sharded arguments, results and carried values become
    a value for each shard (Shards.h).
  }];
  let dependentDialects = [
    "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect", "tercet::TercetDialect"
  ];
  let options = [
    Option<"devices", "devices", "int64_t", "1",
           "Also cut contractions and gathers from weights over this many">,
    Option<"propagates", "propagate", "bool", "true", "Cut an op as its operands are">,
    Option<"usesCollectives", "collectives", "bool", "true",
           "Meet the like requests of all devices with one collective">,
  ];
}

def Place : Pass<"tercet-place", "mlir::func::FuncOp"> {
  let summary = "Pins every op, and leaves exactly the transfers that are needed";
  let description = [{
    Affinity.h decides where ops run, and only then are transfers made, so
    dropping one moves nothing. A tensor goes to a device at most once, straight
    from where it is made and as soon as it is.
  }];
  let dependentDialects = ["tercet::TercetDialect"];
  let options = [
    Option<"mayPush", "push", "bool", "true", "A source's queue may execute a transfer">,
    Option<"mayPull", "pull", "bool", "true", "A target's queue may execute a transfer">,
  ];
}
