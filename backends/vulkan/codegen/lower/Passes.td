// From an entry (../Entry.h) to SPIR-V. Lowering.cpp has their order.

include "mlir/Pass/PassBase.td"

def ComputeInHalves : Pass<"tercet-vulkan-compute-in-halves", "mlir::ModuleOp"> {
  let summary = "Keeps f16 numbers as such from one SPIR-V op to the next";
  let description = [{
    Until here, each lies in the low half of a word and is computed with as an
    f32. Words are now taken apart and put together as pairs, and a sum or a
    product of two f16 numbers that is rounded to f16 is one instruction. So
    are two of them whose results share a word.
  }];
}

def ConvertToSpirv : Pass<"tercet-vulkan-convert-to-spirv", "mlir::ModuleOp"> {
  let summary = "Makes a SPIR-V module of functions on scalars";
  let description = [{
    The arguments of `main` become built-in variables and push constants. Loops
    are converted here, as upstream's conversion leaves the results of one that
    never runs undefined.
  }];
  let dependentDialects = ["mlir::spirv::SPIRVDialect"];
  let options = [
    Option<"preservesF32", "preserves-f32", "bool", "false", "Asks the device to keep subnormal f32 numbers">,
    Option<"preservesF64", "preserves-f64", "bool", "false", "Likewise for f64">,
  ];
}

def EstimateBeforeRounding : Pass<"tercet-vulkan-estimate-before-rounding", "mlir::func::FuncOp"> {
  let summary = "Uses the device's exponential and division where rounding hides their error";
  let description = [{
    This is Ziv's strategy. An f32 that is only rounded to 16 bits is estimated,
    with a bound on the error. Unless a tie between two 16-bit numbers lies
    within that bound, the estimate rounds as the real value does. A loop
    computes the other elements as written, so no bit of a result changes.
  }];
  let dependentDialects = ["mlir::scf::SCFDialect", "mlir::spirv::SPIRVDialect",
                           "mlir::vector::VectorDialect"];
}

def ExpandFloats : Pass<"tercet-vulkan-expand-floats", "mlir::ModuleOp"> {
  let summary = "Gives scalar float ops their exact meaning on any device";
  let description = [{
    Afterwards, a float op is whatever the device makes of it, and only f32 and
    f64 are computed with. A sum or a product that cannot meet a subnormal number
    stays as it is.
  }];
  let dependentDialects = ["mlir::math::MathDialect", "mlir::scf::SCFDialect", "mlir::spirv::SPIRVDialect"];
  let options = [
    Option<"preservesF32", "preserves-f32", "bool", "false", "The device keeps subnormal f32 numbers">,
    Option<"preservesF64", "preserves-f64", "bool", "false", "Likewise for f64">,
    Option<"hasHalves", "has-halves", "bool", "false", "The device converts between f16 and f32 exactly">,
  ];
}

def ExpandIntegers : Pass<"tercet-vulkan-expand-integers", "mlir::func::FuncOp"> {
  let summary = "Rewrites the scalar integer ops that Vulkan lacks";
  let dependentDialects = ["mlir::math::MathDialect", "mlir::scf::SCFDialect"];
}

def FoldAlignedBits : Pass<"tercet-vulkan-fold-aligned-bits", "mlir::func::FuncOp"> {
  let summary = "Replaces low bits that are proved to be 0";
  let description = [{
    The two halves of a load of 4-bit elements then turn out to be the same.
  }];
}

def KeepLoadsGuarded : Pass<"tercet-vulkan-keep-loads-guarded", "mlir::func::FuncOp"> {
  let summary = "Keeps lavapipe from making a load whose branch no thread takes";
  let description = [{
    Lavapipe runs a short branch whatever its condition, under a mask that a
    load heeds only if its address may differ between threads. So such an
    address is made to seem as if it did.
  }];
}

def LowerAccesses : Pass<"tercet-vulkan-lower-accesses", "mlir::ModuleOp"> {
  let summary = "Turns accesses to memrefs into accesses to words";
  let description = [{
    Each is as wide as its stated alignment allows, up to 128 bits. A buffer
    becomes its address, so no limit on descriptors applies. Part of a word is
    written by atomic ops, unless the device can store it.
  }];
  let dependentDialects = ["mlir::scf::SCFDialect", "mlir::spirv::SPIRVDialect",
                           "mlir::vector::VectorDialect"];
  let options = [
    Option<"stores8", "stores-8", "bool", "false", "The device has 8-bit accesses to buffers">,
    Option<"stores16", "stores-16", "bool", "false", "Likewise for 16 bits">,
  ];
}

def NarrowIndices : Pass<"tercet-vulkan-narrow-indices", "mlir::func::FuncOp"> {
  let summary = "Computes in 32 bits wherever that gives the same";
  let description = [{
    That is where only the low half of an `i64` is used, or its range is proved
    to fit. Each `scf.for` becomes an `scf.while`.
  }];
}

def Scalarize : Pass<"tercet-vulkan-scalarize", "mlir::func::FuncOp"> {
  let summary = "Replaces each vector with its elements";
  let dependentDialects = ["mlir::spirv::SPIRVDialect"];
}

def SplitWideIntegers : Pass<"tercet-vulkan-split-wide-integers", "mlir::func::FuncOp"> {
  let summary = "Replaces each `i128` with a vector of two halves";
  let dependentDialects = ["mlir::vector::VectorDialect"];
}

def WidenScalars : Pass<"tercet-vulkan-widen-scalars", "mlir::func::FuncOp"> {
  let summary = "Keeps every integer and narrow float in 1, 32, 64 or 128 bits";
  let description = [{
    The extra bits are unspecified, until an op that depends on them sets them.
  }];
}
