// RUN: tercet-opt --tercet-form-regions --tercet-verify-timepoints %s | FileCheck %s

// Device 0 reads on while the copy runs, and waits for it only to overwrite its
// source. Device 1 needs nothing but the copy.
//      CHECK: %[[MADE:.+]], %[[A:.+]] = tercet.execute on 0 ->
//      CHECK:   tercet.launch @make
//      CHECK: %[[SENT:.+]], %[[B:.+]] = tercet.execute on 1 copies after %[[MADE]]
// CHECK-NEXT:   tercet.send %[[A]] to 1 pull
//      CHECK: tercet.execute on 0 {
// CHECK-NEXT:   tercet.launch @read
//      CHECK: %[[USED:.+]] = tercet.execute on 1 after %[[SENT]]
// CHECK-NEXT:   tercet.launch @update(%[[B]])
//      CHECK: tercet.execute on 0 after %[[SENT]]
// CHECK-NEXT:   tercet.make_writable
// CHECK-NEXT:   tercet.launch @update
//      CHECK: tercet.await %[[USED]]
// CHECK-NEXT: tercet.read %[[B]]
func.func @main(%n: index) {
  %a = tercet.allocate[%n] bits 32
  tercet.launch @make(%a)[] {writes = array<i32: 0>}
  %b = tercet.send %a to 1 pull : tensor<?xf32>
  tercet.launch @read(%a)[]
  tercet.launch @update(%b)[] {device = 1, writes = array<i32: 0>}
  %c = tercet.make_writable %a
  tercet.launch @update(%c)[] {writes = array<i32: 0>}
  %x = tercet.read %b[%n] : f32
  return
}
