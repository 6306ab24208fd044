// RUN: tercet-opt --tercet-verify-timepoints --split-input-file --verify-diagnostics %s

func.func @dropped_wait(%n: index) {
  %made, %a = tercet.execute on 0 -> !tercet.buffer {
    %new = tercet.allocate[%n] bits 32
    tercet.export %new
  }
  %sent = tercet.execute on 0 copies {
    // expected-error @+1 {{may read a buffer before it is written}}
    %b = tercet.send %a to 1 : tensor<?xf32>
    tercet.export
  }
  return
}

// -----

func.func @overwritten_through_an_alias() {
  %a = tercet.input 0
  %alias = tercet.retain %a
  %sent = tercet.execute on 1 copies {
    %b = tercet.send %a to 1 pull : tensor<?xf32>
    tercet.export
  }
  %done = tercet.execute on 0 {
    // expected-error @+1 {{may overwrite a buffer before it is read}}
    %same = tercet.make_writable %alias
    tercet.export
  }
  return
}

// -----

func.func @missing_transfer() {
  %a = tercet.input 0
  %done = tercet.execute on 1 {
    // expected-error @+1 {{takes a buffer of device 0 for one of device 1}}
    tercet.launch @kernel(%a)[]
    tercet.export
  }
  return
}

// -----

func.func @host_reads_early(%n: index) {
  %a = tercet.input 0
  %sent, %b = tercet.execute on 0 copies -> !tercet.buffer {
    %copy = tercet.send %a to 1 : tensor<?xf32>
    tercet.export %copy
  }
  // expected-error @+1 {{may read a buffer before it is written}}
  %x = tercet.read %b[%n] : f32
  return
}

// -----

func.func @transfer_outlives_an_iteration(%n: index) {
  %a = tercet.input 0
  // expected-error @+1 {{while a transfer may be under way}}
  scf.for %i = %n to %n step %n {
    %ready = tercet.execute on 0 {
      tercet.export
    }
    %sent = tercet.execute on 0 copies after %ready {
      %b = tercet.send %a to 1 : tensor<?xf32>
      tercet.export
    }
  }
  return
}

// -----

func.func @iteration_reads_before_the_last_one_wrote(%n: index) {
  %a = tercet.input 0
  scf.for %i = %n to %n step %n {
    %sent = tercet.execute on 0 copies {
      // expected-error @+1 {{may read a buffer before it is written}}
      %b = tercet.send %a to 1 : tensor<?xf32>
      tercet.export
    }
  }
  return
}

// -----

func.func @cycle() {
  // expected-error @+1 {{does not dominate this use}}
  %both = tercet.join %second
  %first = tercet.execute on 0 after %both {
    tercet.export
  }
  // expected-note @+1 {{defined here}}
  %second = tercet.execute on 1 after %first {
    tercet.export
  }
  return
}

// -----

func.func @read_before_its_all_reduce_ends() {
  %a = tercet.input 0
  %b = tercet.input 1 {device = 1}
  %met, %terms = tercet.execute on 0 copies -> !tercet.buffer {
    %all:2 = tercet.exchange "all-reduce" %a, %b on [0, 1] : tensor<4xf32> -> !tercet.buffer, !tercet.buffer
    tercet.export %all#1
  }
  %done = tercet.execute on 1 {
    // expected-error @+1 {{may read a buffer before it is written}}
    tercet.launch @sum(%terms)[] {device = 1}
    tercet.export
  }
  return
}

// -----

func.func @members_in_another_order() {
  %a = tercet.input 0
  %b = tercet.input 1 {device = 1}
  %met = tercet.execute on 0 copies {
    // expected-error @+1 {{takes a buffer of device 1 for one of device 0}}
    %all:2 = tercet.exchange "all-gather" %b, %a on [0, 1] : tensor<4xf32> -> !tercet.buffer, !tercet.buffer
    tercet.export
  }
  return
}
