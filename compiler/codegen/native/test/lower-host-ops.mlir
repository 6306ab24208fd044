// RUN: tercet-opt --tercet-lower-host-ops %s | FileCheck %s

// CHECK-LABEL: func.func @tercet_main(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) -> i1
//       CHECK:   llvm.getelementptr %arg0[1]
//       CHECK:   llvm.intr.smul.with.overflow
//       CHECK:   tercet.require %{{.+}}, "the size {} x {} overflows 64 bits"
//       CHECK:   llvm.getelementptr %arg0[3]
//       CHECK:   %[[BUFFER:.+]] = llvm.call
//       CHECK:   llvm.icmp "ne" %[[BUFFER]]
//       CHECK:   tercet.require %{{.+}}, ""
//       CHECK:   llvm.getelementptr %arg0[7]
//   CHECK-NOT: @kernel
func.func @main() {
  %n = tercet.input_size 0[0]
  %square = arith.muli %n, %n : index
  %buffer = tercet.allocate[%square] bits 32
  tercet.launch @kernel(%buffer) []
  return
}
func.func private @kernel()
