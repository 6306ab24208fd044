#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x40xi8> {tercet.unsigned}) -> tensor<?x9xi32> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x40xi8>
    %cst = arith.constant dense_resource<b_elements> : tensor<40x9xi8>
    %0 = tensor.empty(%dim) : tensor<?x40xi32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<?x40xi8>) outs(%0 : tensor<?x40xi32>) {
    ^bb0(%in: i8, %out: i32):
      %7 = arith.extui %in : i8 to i32
      linalg.yield %7 : i32
    } -> tensor<?x40xi32>
    %2 = tensor.empty() : tensor<40x9xi32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<40x9xi8>) outs(%2 : tensor<40x9xi32>) {
    ^bb0(%in: i8, %out: i32):
      %7 = arith.extsi %in : i8 to i32
      linalg.yield %7 : i32
    } -> tensor<40x9xi32>
    %4 = tensor.empty(%dim) : tensor<?x9xi32>
    %c0_i32 = arith.constant 0 : i32
    %5 = linalg.fill ins(%c0_i32 : i32) outs(%4 : tensor<?x9xi32>) -> tensor<?x9xi32>
    %6 = linalg.contract indexing_maps = [#map1, #map2, #map3] ins(%1, %3 : tensor<?x40xi32>, tensor<40x9xi32>) outs(%5 : tensor<?x9xi32>) -> tensor<?x9xi32>
    return %6 : tensor<?x9xi32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      b_elements: "0x400000007F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F80817F8081"
    }
  }
#-}
