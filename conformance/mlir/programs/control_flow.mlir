!matrix = tensor<?x4xf32>

func.func @main(%x: !matrix, %case: index) -> (!matrix, f32, !matrix, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : !matrix

  %empty = tensor.empty(%rows) : !matrix
  %flipped = scf.forall (%i) in (%rows) shared_outs(%out = %empty) -> !matrix {
    %row = tensor.extract_slice %x[%i, 0] [1, 4] [1, 1] : !matrix to tensor<4xf32>
    %negated = arith.negf %row : tensor<4xf32>
    %j = affine.apply affine_map<(i)[n] -> (n - 1 - i)>(%i)[%rows]
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %negated into %out[%j, 0] [1, 4] [1, 1]
          : tensor<4xf32> into !matrix
    }
  }

  %sum = scf.parallel (%i) = (%c0) to (%rows) step (%c1) init (%zero) -> f32 {
    %first = tensor.extract %x[%i, %c0] : !matrix
    scf.reduce(%first : f32) {
    ^bb0(%a: f32, %b: f32):
      %both = arith.addf %a, %b : f32
      scf.reduce.return %both : f32
    }
  }

  %chosen = scf.index_switch %case -> !matrix
  case 5 {
    %y = arith.mulf %x, %x : !matrix
    scf.yield %y : !matrix
  }
  case 2 {
    %y = arith.addf %x, %x : !matrix
    scf.yield %y : !matrix
  }
  case 9 {
    %y = arith.subf %x, %x : !matrix
    scf.yield %y : !matrix
  }
  default {
    scf.yield %x : !matrix
  }

  %power = scf.execute_region -> index {
    %last = scf.while (%n = %c1) : (index) -> index {
      %small = arith.cmpi slt, %n, %rows : index
      scf.condition(%small) %n : index
    } do {
    ^bb0(%n: index):
      %twice = arith.addi %n, %n : index
      scf.yield %twice : index
    }
    scf.yield %last : index
  }
  return %flipped, %sum, %chosen, %power : !matrix, f32, !matrix, index
}
