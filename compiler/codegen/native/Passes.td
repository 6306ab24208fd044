// Towards LLVM IR, for the host program and for kernels.

include "mlir/Pass/PassBase.td"

def ExpandMath : Pass<"tercet-expand-math", "mlir::ModuleOp"> {
  let summary = "Rewrites the arithmetic that LLVM has no good code for";
  let description = [{
    f32 functions become polynomials, which vectorise. Narrow floats
    compute in f32 and round after each op, and those of 8 bits or fewer convert
    by integer arithmetic. f64 functions that LLVM has no accurate intrinsic
    for call the C library.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::LLVM::LLVMDialect",
                           "mlir::scf::SCFDialect",
                           "mlir::vector::VectorDialect"];
  let options = [
    Option<"convertsBFloat16", "converts-bf16", "bool", "false", "The target has instructions between f32 and bf16">,
    Option<"hasAvx512", "avx512", "bool", "false", "The target has AVX-512F">,
  ];
}

def KeepLoopsRolled : Pass<"tercet-keep-loops-rolled", "mlir::ModuleOp"> {
  let summary = "Tells LLVM not to unroll the loop over a chunk of a long sum";
  let description = [{
    If two passes over a row are both unrolled, LLVM keeps what the first has
    loaded for the second, and spills it all.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect"];
}

def LowerAlignedAccesses
    : Pass<"tercet-lower-aligned-accesses", "mlir::ModuleOp"> {
  let summary = "Lowers the vector loads and stores that have a stated alignment";
  let description = [{
    Upstream's lowering gives each only the alignment of an element.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect"];
}

def LowerChecks : Pass<"tercet-lower-checks", "mlir::ModuleOp"> {
  let summary = "Makes a check that fails fill in the failure and return false";
  let description = [{
    Runs once control flow is unstructured. A function with checks returns `i1`
    and takes a pointer to an `abi::Failure` last. A check with no message
    returns without filling it in.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect",
                           "mlir::cf::ControlFlowDialect"];
}

def LowerHostOps : Pass<"tercet-lower-host-ops", "mlir::ModuleOp"> {
  let summary = "Makes the entry an `abi::HostEntry` that calls the host table";
  let description = [{
    Products of sizes are checked for overflow here.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect"];
}
