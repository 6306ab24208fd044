// RUN: tercet-opt --tercet-prove-launch-alignment %s | FileCheck %s

// A kernel gets what all of its launches guarantee.
// CHECK-LABEL: func.func private @twice
//  CHECK-SAME:   buffer_alignments = array<i64: 1, 64>, tercet.word_multiples = array<i64: 4>
func.func private @twice()
// An update may be made in the caller's buffer, in any turn of a loop.
// CHECK-LABEL: func.func private @update
//  CHECK-SAME:   buffer_alignments = array<i64: 1, 64>, tercet.word_multiples = array<i64: 1>
func.func private @update()

func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : i64
  %c12 = arith.constant 12 : i64
  %input = tercet.input 0
  %n = tercet.input_size 0[0]
  %word = arith.index_cast %n : index to i64
  %by8 = arith.muli %word, %c8 : i64
  %by12 = arith.muli %word, %c12 : i64
  %own = tercet.allocate[%n] bits 32
  tercet.launch @twice(%input, %own) [%by12]
  tercet.launch @twice(%own, %own) [%by8]
  %last = scf.for %i = %c1 to %n step %c1 iter_args(%state = %own) -> !tercet.buffer {
    %either = tercet.make_writable %state
    %private = tercet.make_writable %own
    tercet.launch @update(%either, %private) [%word]
    scf.yield %input : !tercet.buffer
  }
  return
}
