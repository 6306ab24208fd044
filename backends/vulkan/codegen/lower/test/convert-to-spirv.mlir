// RUN: tercet-opt --tercet-vulkan-convert-to-spirv %s | FileCheck %s

// CHECK: spirv.module PhysicalStorageBuffer64 Vulkan
// CHECK: spirv.func @main()
// CHECK: %[[RESULT:.*]] = spirv.Variable
// CHECK: spirv.Load "PushConstant"
// CHECK: spirv.mlir.selection
// CHECK: spirv.IMul
// CHECK: spirv.Store "Function" %[[RESULT]]
// CHECK: spirv.Load "Function" %[[RESULT]]
// CHECK: spirv.EntryPoint "GLCompute" @main
func.func @main(%thread: i64, %block: i64, %subgroup: i64, %start: i64, %launch: i64, %record: i64, %size: i64) {
  %isInside = arith.cmpi slt, %thread, %size : i64
  %0 = scf.if %isInside -> i64 {
    %product = arith.muli %thread, %size : i64
    scf.yield %product : i64
  } else {
    scf.yield %size : i64
  }
  return
}
