// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise \
// RUN:   --tercet-raise-kernels --tercet-form-dispatches %s -o %t
// RUN: tercet-opt --tercet-choose='target=vulkan profile=portable' --tercet-emit='target=vulkan profile=portable' %t -o /dev/null | FileCheck %s
// RUN: tercet-opt %t -o /dev/null --tercet-emit='target=vulkan profile=subgroupSize=32,cooperativeMatrix=f16:16x16x16 \
// RUN:   configuration="cooperative matrix=0 repeats=4 thin=none"' | FileCheck %s --check-prefix=MATRICES --implicit-check-not=_thin
// RUN: not tercet-opt --tercet-emit='target=vulkan profile=portable configuration="cooperative matrix=0 repeats=2 thin=none"' %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED

// CHECK: func.func @tercet_launch_0
// CHECK: module @"vulkan-{{.+}}_thin0"
// CHECK: module @"vulkan-{{.+}}_tiles2"
// CHECK:   spirv.ControlBarrier

// MATRICES: module @"vulkan-{{.+}}_cooperative0"
// MATRICES-COUNT-16: spirv.KHR.CooperativeMatrixStore

// REFUSED: no cooperative matrix of the profile holds these factors

func.func @matmul(%x: tensor<?x128xf16>, %y: tensor<?x256xf32>) -> tensor<?x256xf32> {
  %w = arith.constant dense_resource<w> : tensor<128x256xf16>
  %0 = linalg.matmul ins(%x, %w : tensor<?x128xf16>, tensor<128x256xf16>) outs(%y : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %0 : tensor<?x256xf32>
}
