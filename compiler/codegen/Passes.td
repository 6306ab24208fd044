// Passes that every target shares.

include "mlir/Pass/PassBase.td"

def CheckAlignment : Pass<"tercet-check-alignment", "mlir::func::FuncOp"> {
  let summary = "Checks every stated alignment at run time";
  let dependentDialects = ["mlir::arith::ArithDialect", "tercet::TercetDialect"];
}

def GuardDivision : Pass<"tercet-guard-division", "mlir::func::FuncOp"> {
  let summary = "Gives every integer division a result, so that none traps";
  let description = [{
    As in NumPy, the quotient and the remainder of a division by zero are zero,
    and the least integer divided by -1 is itself.
  }];
}

def LowerTiles : Pass<"tercet-lower-tiles", "mlir::func::FuncOp"> {
  let summary = "Unrolls each tile op into its descriptor's instructions";
  let dependentDialects = ["mlir::vector::VectorDialect"];
}

def PromoteBuffers : Pass<"tercet-promote-buffers", "mlir::func::FuncOp"> {
  let summary = "Moves buffers with a small proved bound to the stack or shared memory";
  let description = [{
    Takes the `memref.alloc` ops at the top level of a function, the smallest
    first, while their bounds fit in `max-bytes` together. A size with no bound,
    a huge one or a product that overflows leaves its buffer where it is.
  }];
  let dependentDialects = ["mlir::memref::MemRefDialect"];
  let options = [
    Option<"maxBytes", "max-bytes", "int64_t", "32768", "The room for all promoted buffers">,
    Option<"memorySpace", "memory-space", "int64_t", "0", "That of shared memory, or 0 for the stack">,
  ];
}

def Simplify : Pass<"tercet-simplify"> {
  let summary = "Folds, and applies the canonicalisations that Tercet needs";
  let description = [{
    Takes the place of upstream's canonicaliser, some of whose patterns change
    results: for loops whose tensors change size, negative pads, fills that
    convert, partial copies and narrowing index casts.
  }];
  let dependentDialects = ["mlir::affine::AffineDialect",
                           "mlir::linalg::LinalgDialect",
                           "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect",
                           "mlir::vector::VectorDialect"];
}

def StateAlignment : Pass<"tercet-state-alignment", "mlir::func::FuncOp"> {
  let summary = "Tells the code generator of the alignment that is guaranteed";
  let description = [{
    Runs on buffers, so that it can cause no copy. Every use of an argument or a
    view that `AlignmentAnalysis` proves aligned takes the result of
    `memref.assume_alignment`, and each vector load and store gets its own
    alignment as `tercet.alignment`.
  }];
  let dependentDialects = ["mlir::memref::MemRefDialect"];
}
