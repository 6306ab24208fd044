// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise \
// RUN:   --tercet-raise-kernels --tercet-form-dispatches %s -o %t
// RUN: tercet-opt --tercet-choose='target=hopper profile=ptx' --tercet-emit='target=hopper profile=ptx' %t -o /dev/null \
// RUN:   | FileCheck %s
// RUN: tercet-opt --tercet-emit='target=hopper profile=ptx configuration="wgmma rows=64 columns=32"' %t -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=ONE --implicit-check-not=wgmma_128x
// RUN: tercet-opt --tercet-emit='target=hopper profile=ptx configuration="fma tile=128 thin=none"' %t -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=FMA --implicit-check-not=wgmma --implicit-check-not=_thin
// RUN: not tercet-opt --tercet-emit='target=hopper profile=ptx configuration="rows"' %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED

// CHECK: func.func @tercet_launch_0
// CHECK: func.func @contraction_Dx256_matvec0
// CHECK: func.func @contraction_Dx256_wgmma_128x16_1
// CHECK: func.func @contraction_Dx256_wgmma_128x64_2
// CHECK: func.func @contraction_Dx256_wgmma_128x256_3

// ONE: func.func @contraction_Dx256_matvec0
// ONE: func.func @contraction_Dx256_wgmma_64x32_1

// FMA: #tercet_gpu.fma
// FMA: func.func @contraction_Dx256_tiles0

// REFUSED: cannot obey the configuration 'rows': this kernel's paths are columns, points, fma, thin, wgmma

func.func @matmul(%x: tensor<?x128xf16>, %y: tensor<?x256xf32>) -> tensor<?x256xf32> {
  %w = arith.constant dense_resource<w> : tensor<128x256xf16>
  %0 = linalg.matmul ins(%x, %w : tensor<?x128xf16>, tensor<128x256xf16>) outs(%y : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %0 : tensor<?x256xf32>
}
