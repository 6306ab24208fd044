// RUN: tercet-opt --tercet-count-references %s | FileCheck %s
// RUN: tercet-opt --tercet-count-references=in-place=false %s | FileCheck %s --check-prefix=COPY

// CHECK-LABEL: @last_use
//       CHECK:   %[[X:.+]] = tercet.input 0
//  CHECK-NEXT:   tercet.launch @a(%[[X]])
//  CHECK-NEXT:   tercet.release %[[X]]
//  CHECK-NEXT:   tercet.launch @b
func.func @last_use() {
  %x = tercet.input 0
  tercet.launch @a(%x) []
  tercet.launch @b() []
  return
}

// CHECK-LABEL: @dead_after_update
//   CHECK-NOT:   tercet.retain
//   CHECK-NOT:   tercet.release
//  COPY-LABEL: @dead_after_update
//        COPY:   tercet.retain
func.func @dead_after_update() {
  %x = tercet.input 0
  %y = tercet.make_writable %x
  tercet.output 0, %y[]
  return
}

// CHECK-LABEL: @live_after_update
//       CHECK:   %[[X:.+]] = tercet.input 0
//  CHECK-NEXT:   %[[OTHER:.+]] = tercet.retain %[[X]]
//  CHECK-NEXT:   tercet.make_writable %[[OTHER]]
func.func @live_after_update() {
  %x = tercet.input 0
  %y = tercet.make_writable %x
  tercet.output 0, %y[]
  tercet.output 1, %x[]
  return
}

// CHECK-LABEL: @branches
//       CHECK:   %[[X:.+]] = tercet.input 0
//  CHECK-NEXT:   scf.if
//  CHECK-NEXT:     tercet.make_writable %[[X]]
//       CHECK:   else
//  CHECK-NEXT:     tercet.release %[[X]]
func.func @branches(%condition: i1) {
  %x = tercet.input 0
  %y = scf.if %condition -> !tercet.buffer {
    %0 = tercet.make_writable %x
    scf.yield %0 : !tercet.buffer
  } else {
    %0 = tercet.input 1
    scf.yield %0 : !tercet.buffer
  }
  tercet.output 0, %y[]
  return
}

// CHECK-LABEL: @read_in_loop
//       CHECK:   %[[X:.+]] = tercet.input 0
//  CHECK-NEXT:   %[[CARRIED:.+]] = tercet.retain %[[X]]
//  CHECK-NEXT:   scf.for {{.+}} = %[[CARRIED]])
//       CHECK:   }
//  CHECK-NEXT:   tercet.release %[[X]]
func.func @read_in_loop(%n: index) {
  %x = tercet.input 0
  %y = scf.for %i = %n to %n step %n iter_args(%now = %x) -> !tercet.buffer {
    %next = tercet.make_writable %now
    tercet.launch @a(%next, %x) []
    scf.yield %next : !tercet.buffer
  }
  tercet.output 0, %y[]
  return
}
