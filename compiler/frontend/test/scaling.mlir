// RUN: tercet-import %s | FileCheck %s

// Four bits are packed in a resource: three elements take two bytes.
func.func @main(%scale: tensor<3xf8E8M0FNU>, %wide: tensor<3xf16>) -> tensor<3xf6E2M3FN> {
  %packed = arith.constant dense_resource<packed> : tensor<3xf4E2M1FN>
  //      CHECK: %[[X:.+]] = arith.extf {{.*}} : f4E2M1FN to f32
  // CHECK-NEXT: %[[S:.+]] = arith.extf {{.*}} : f8E8M0FNU to f32
  // CHECK-NEXT: %[[P:.+]] = arith.mulf %[[X]], %[[S]]
  // CHECK-NEXT: arith.truncf %[[P]] : f32 to f16
  %0 = arith.scaling_extf %packed, %scale
      : tensor<3xf4E2M1FN>, tensor<3xf8E8M0FNU> to tensor<3xf16>
  //      CHECK: %[[E:.+]] = arith.bitcast {{.*}} : i8 to f8E8M0FNU
  // CHECK-NEXT: %[[T:.+]] = arith.extf %[[E]]
  // CHECK-NEXT: %[[Q:.+]] = arith.divf %{{.+}}, %[[T]]
  // CHECK-NEXT: arith.truncf %[[Q]] : f32 to f6E2M3FN
  %1 = arith.scaling_truncf %0, %wide : tensor<3xf16>, tensor<3xf16> to tensor<3xf6E2M3FN>
  return %1 : tensor<3xf6E2M3FN>
}

{-# dialect_resources: {builtin: {packed: "0x010000002107"}} #-}
