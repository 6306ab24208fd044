// From dispatches on tensors to a host program on buffers.

include "mlir/Pass/PassBase.td"

def ConvertToBuffers : Pass<"tercet-convert-to-buffers", "mlir::ModuleOp"> {
  let summary = "Gives each tensor of the entry a buffer and sizes";
  let description = [{
    A view shares the buffer of its source. Each use of a constant or of
    `tensor.empty` gets a reference of its own, at the place of that use.
  }];
  let dependentDialects = ["tercet::TercetDialect", "mlir::scf::SCFDialect"];
}

def CountReferences : Pass<"tercet-count-references", "mlir::func::FuncOp"> {
  let summary = "Releases each buffer after its last use";
  let description = [{
    Every value of buffer type owns one reference. Terminators, loops,
    `make_writable` and `output` consume theirs, so a value that is still needed
    is retained first. An update is therefore in place exactly when nothing else
    can see the old contents, in any control flow.
  }];
  let options = [
    Option<"reuse", "reuse", "bool", "true", "Release early, not at block ends">,
    Option<"inPlace", "in-place", "bool", "true", "Let updates take a buffer over">,
  ];
}

def ProveLaunchAlignment
    : Pass<"tercet-prove-launch-alignment", "mlir::ModuleOp"> {
  let summary = "Records on each kernel the alignment that its launches guarantee";
  let description = [{
    Allocations and weights are aligned, and an input is not known to be. Sizes
    and scalars keep the powers of two that the host's arithmetic gives them.
  }];
}

def FormRegions : Pass<"tercet-form-regions", "mlir::func::FuncOp"> {
  let summary = "Gives the work of several devices to their queues";
  let description = [{
    A device's work forms one region until it has to wait for a transfer, or
    something has to wait for it. Each transfer or collective is a region of its
    own. A program on one device stays as it is.
  }];
  let dependentDialects = ["tercet::TercetDialect"];
}

def VerifyTimepoints : Pass<"tercet-verify-timepoints", "mlir::func::FuncOp"> {
  let summary = "Fails unless the regions are ordered as their accesses need";
  let description = [{
    Each timepoint must dominate its uses, each access to a buffer must follow
    those that it conflicts with, and a buffer must be on the device that uses it.
  }];
}
