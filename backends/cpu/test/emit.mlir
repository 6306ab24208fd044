// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise \
// RUN:   --tercet-raise-kernels --tercet-form-dispatches %s -o %t
// RUN: tercet-opt --tercet-choose=profile=x86-64-v4 --tercet-emit=profile=x86-64-v4 %t -o /dev/null | FileCheck %s
// RUN: tercet-opt --tercet-emit='profile=x86-64-v4 configuration="tiles side=1 columns=32 layout=given"' %t -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=NARROW
// RUN: tercet-opt --tercet-emit='profile=x86-64-v4 configuration="loops width=16"' %t -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=LOOPS --implicit-check-not=microkernel
// RUN: not tercet-opt --tercet-emit='profile=x86-64-v3 configuration="tiles side=1 columns=64 layout=given"' %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED

// CHECK: func.func private @task
// CHECK:   call @microkernel_4x16xf32_packed
// CHECK: func.func @tercet_plan_0

// NARROW: call @microkernel_2x16xf32_packed

// LOOPS: arith.mulf {{.+}} : vector<{{[0-9]+}}xf32>

// REFUSED: cannot obey the configuration {{.+}}: columns must be one of 8, 16

func.func @matmul(%x: tensor<?x128xf32>, %y: tensor<?x256xf32>) -> tensor<?x256xf32> {
  %w = arith.constant dense_resource<w> : tensor<128x256xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<?x128xf32>, tensor<128x256xf32>) outs(%y : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %0 : tensor<?x256xf32>
}
