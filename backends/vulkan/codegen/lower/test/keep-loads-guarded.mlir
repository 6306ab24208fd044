// RUN: tercet-opt %s --tercet-vulkan-keep-loads-guarded | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-SAME: (%[[THREAD:[^:]*]]: i64, {{.*}}, %[[RECORD:[^:]*]]: i64, %[[BASE:[^:]*]]: i64, %{{[^:]*}}: i1)
func.func @main(%thread: i64, %block: i64, %size: i64, %start: i64, %launch: i64, %record: i64, %base: i64, %wanted: i1) {
  // CHECK: scf.if
  // CHECK: %[[LOW:.*]] = arith.andi %[[RECORD]],
  // CHECK: %[[ZERO:.*]] = arith.andi %[[THREAD]], %[[LOW]]
  // CHECK: arith.ori %[[ZERO]], %[[BASE]]
  scf.if %wanted {
    %uniform = spirv.ConvertUToPtr %base : i64 to !spirv.ptr<i32, PhysicalStorageBuffer>
    %0 = spirv.Load "PhysicalStorageBuffer" %uniform : i32
  }
  // CHECK: scf.if
  // CHECK-NOT: arith.ori
  scf.if %wanted {
    %address = arith.addi %base, %thread : i64
    %own = spirv.ConvertUToPtr %address : i64 to !spirv.ptr<i32, PhysicalStorageBuffer>
    %1 = spirv.Load "PhysicalStorageBuffer" %own : i32
  }
  return
}
