// From an imported program to dispatches. Each pass has a before and after
// example in test/, under the pass's own name.

include "mlir/Pass/PassBase.td"

def InsertShapeChecks : Pass<"tercet-insert-shape-checks", "mlir::func::FuncOp"> {
  let summary = "Turns what MLIR leaves undefined about shapes into errors";
  let dependentDialects = ["tercet::TercetDialect"];
}

def ResolveSizes : Pass<"tercet-resolve-sizes", "mlir::func::FuncOp"> {
  let summary = "Makes sizes that are known to be equal the same value";
  let description = [{
    Sizes are traced to the values that they were made from. Input dimensions
    with one name, and sizes that a check has found equal, become one value, and
    checks that are thereby proved or repeated go away.
  }];
}

def DropProvedChecks : Pass<"tercet-drop-proved-checks", "mlir::func::FuncOp"> {
  let summary = "Removes the checks of indices that their loops keep in range";
}

def PadBeforeDecoding : Pass<"tercet-pad-before-decoding", "mlir::func::FuncOp"> {
  let summary = "Pads a convolution's quantised image with its zero point";
}

def PoolBeforeDecoding : Pass<"tercet-pool-before-decoding", "mlir::func::FuncOp"> {
  let summary = "Takes the maximum of a quantised image's bytes, and decodes only that";
}

def MoveChannelsLast : Pass<"tercet-move-channels-last", "mlir::func::FuncOp"> {
  let summary = "Keeps channels innermost from one convolution to the next";
}

def LowerToGenerics : Pass<"tercet-lower-to-generics", "mlir::func::FuncOp"> {
  let summary = "Leaves only generics, views, `tensor.insert_slice` and scatters with combiners";
  let dependentDialects = ["mlir::linalg::LinalgDialect", "mlir::scf::SCFDialect"];
}

def ExpandUnfoldable : Pass<"tercet-expand-unfoldable", "mlir::func::FuncOp"> {
  let summary = "Spells out the float ops that upstream would fold wrongly";
}

def DropUnitDims : Pass<"tercet-drop-unit-dims", "mlir::func::FuncOp"> {
  let summary = "Takes dimensions and loops of size 1 out of generics";
  let description = [{
    The reshapes that only add or drop such dimensions then cancel, and no
    longer stand between ops that could fuse.
  }];
}

def NormalizeGenerics : Pass<"tercet-normalize-generics", "mlir::func::FuncOp"> {
  let summary = "Gives each computation one spelling";
  let description = [{
    The loops of a regular op are its result's dimensions, in order, then its
    reductions. Scalars are captured and not passed, and an elementwise op
    writes into `tensor.empty`.
  }];
  let dependentDialects = ["mlir::affine::AffineDialect"];
}

def GroupContractions : Pass<"tercet-group-contractions", "mlir::func::FuncOp"> {
  let summary = "Lets a contraction read a gathered matrix where it lies";
  let description = [{
    `X[row] @ W[expert[row]]` becomes a grouped contraction (ir/Generics.h), whose
    operand is all of `W`. It can then be decoded and packed as any weight is.
  }];
}

def FuseDequantization : Pass<"tercet-fuse-dequantization", "mlir::func::FuncOp"> {
  let summary = "Has contractions and gathers read quantised tensors as they are";
  let description = [{
    Each factor of a contraction is traced back through elementwise arithmetic,
    transposes, broadcasts, slices and reshapes, as far as that leads to fewer bits to
    read. The arithmetic is copied into the contraction's body, however many
    other users it has, and block scales are indexed by `floordiv`.
  }];
}

def WidenScatterWindows : Pass<"tercet-widen-scatter-windows", "mlir::func::FuncOp"> {
  let summary = "Turns a scatter of elements with broadcast indices into one of windows";
  let description = [{
    That is how exporters spell the scatter of rows, whose indices would
    otherwise take more memory than the updates.
  }];
}

def ShareRepeats : Pass<"tercet-share-repeats", "mlir::func::FuncOp"> {
  let summary = "Lets a contraction read once what a broadcast and a reshape repeat";
  let description = [{
    That is how exporters spell heads that share their keys and values. The
    loop over heads becomes two, in the contraction and in the ops that follow
    it, and the broadcast can then be fused.
  }];
}

def ReadSlicesInPlace : Pass<"tercet-read-slices-in-place", "mlir::func::FuncOp"> {
  let summary = "Lets a contraction read the filled part of a cache where it lies";
}

def FoldConstants : Pass<"tercet-fold-constants", "mlir::func::FuncOp"> {
  let summary = "Evaluates views of weights, and small elementwise ops on them";
  let options = [
    Option<"movesLarge", "moves-large", "bool", "true",
           "Also turn transposes and slices of large weights into lazy views">,
  ];
}

def OutlineInitializers : Pass<"tercet-outline-initializers", "mlir::ModuleOp"> {
  let summary = "Moves large work on weights alone into functions of its own";
  let description = [{
    Each such tensor becomes a call of an initialiser on the weights that it is
    made from, and tensors that are made alike share one. The compiler later
    runs those calls itself (compiler/weights/Initializers.h). A tensor that
    would take more room than its sources, such as a dequantised weight, stays
    where it is, unless it takes a reduction to make.
  }];
  let dependentDialects = ["mlir::func::FuncDialect"];
}

def FuseElementwise : Pass<"tercet-fuse-elementwise", "mlir::func::FuncOp"> {
  let summary = "Merges elementwise ops into their consumers";
  let dependentDialects = ["mlir::affine::AffineDialect"];
  let options = [
    Option<"masks", "masks", "bool", "true",
           "Compute a mask again in each op that reads it (see Generated.h)">,
  ];
}

def MarkWeightsWithoutNaN : Pass<"tercet-mark-weights-without-nan",
                                 "mlir::func::FuncOp"> {
  let summary = "Spares the decoding of 8-bit float weights its test for NaN";
}

def MarkModerateScales : Pass<"tercet-mark-moderate-scales",
                              "mlir::func::FuncOp"> {
  let summary = "Spares a scaled matmul its test for extreme constant scales";
}

def MarkNarrowWeights : Pass<"tercet-mark-narrow-weights", "mlir::func::FuncOp"> {
  let summary = "Marks the int8 weights of contractions that are all small, or mostly";
}

def SplitReductions : Pass<"tercet-split-reductions", "mlir::func::FuncOp"> {
  let summary = "Gives the reduction of a whole tensor parallel loops";
  let description = [{
    A fixed number of parts are reduced each on its own, and then together with
    the remainder, so the result does not depend on the number of threads.
    Where elementwise work reads the same tensor, the parts are its rows, so
    that the kernel that makes a row can reduce it.
  }];
}

def RaiseKernels : Pass<"tercet-raise-kernels", "mlir::func::FuncOp"> {
  let summary = "Finds contractions, attention, rows and reductions among the generics";
  let dependentDialects = ["tercet::TercetDialect"];
  let options = [
    Option<"fuse", "fuse", "bool", "true", "Put several generics into one op">,
    Option<"gathers", "gathers", "bool", "true",
           "Let attention take in the gathers of its keys and values">,
  ];
}

def DecomposeKernels : Pass<"tercet-decompose-kernels", "mlir::func::FuncOp"> {
  let summary = "Replaces attention with its parts";
  let options = [
    Option<"contractions", "contractions", "bool", "false",
           "Also make each contraction a plain reduction">,
  ];
}

def FormDispatches : Pass<"tercet-form-dispatches", "mlir::ModuleOp"> {
  let summary = "Outlines kernels, and keeps one of each identical kernel";
  let dependentDialects = ["tercet::TercetDialect", "mlir::linalg::LinalgDialect"];
  let options = [
    Option<"fuse", "fuse", "bool", "true",
           "Compute an update's elements in the kernel that writes them">,
    Option<"compounds", "compounds", "bool", "false",
           "Join matmuls that may have one row with the small ops around them">,
  ];
}

def DelayUpdates : Pass<"tercet-delay-updates", "mlir::func::FuncOp"> {
  let summary = "Moves an update in place after the other readers of its tensor";
  let description = [{
    It then needs no copy. An update whose result is needed sooner stays.
  }];
}
