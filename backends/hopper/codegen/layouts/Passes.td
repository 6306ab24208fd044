// Passes on tiles whose types say which thread holds which element.

include "mlir/Pass/PassBase.td"

def PropagateLayouts : Pass<"tercet-hopper-propagate-layouts", "mlir::func::FuncOp"> {
  let summary = "Computes a tile in the layout that it is converted to";
  let description = [{
    Follows each `convert_layout` backward through elementwise ops, whatever
    they are, to reads of shared memory, which can give any layout. A decoded
    operand then goes from its load to WGMMA in the registers of one thread.
  }];
}

def LowerLayouts : Pass<"tercet-hopper-lower-layouts", "mlir::func::FuncOp"> {
  let summary = "Replaces tiles with the registers of one thread";
  let description = [{
    Each register is computed just before its first use, or before the loop that
    holds that use. Loads are as wide as the layouts allow, and elements that
    share a register are converted together where that is exact.
  }];
  let dependentDialects = ["mlir::NVVM::NVVMDialect"];
}
