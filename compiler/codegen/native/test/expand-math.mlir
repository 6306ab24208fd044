// RUN: tercet-opt --tercet-expand-math %s | FileCheck %s

// CHECK-LABEL: func.func @polynomials
//   CHECK-NOT:   {{math.(exp|erf|tanh)|call @|vector.extract}}
//       CHECK:   return
func.func @polynomials(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.erf %0 : vector<8xf32>
  %2 = math.tanh %1 : vector<8xf32>
  return %2 : vector<8xf32>
}

// CHECK-LABEL: func.func @half
//       CHECK:   %[[WIDE:.+]] = arith.extf %arg0 : f16 to f32
//   CHECK-NOT:   {{math.log|call @}}
//       CHECK:   arith.truncf %{{.+}} : f32 to f16
func.func @half(%x: f16) -> f16 {
  %0 = math.log1p %x : f16
  return %0 : f16
}
