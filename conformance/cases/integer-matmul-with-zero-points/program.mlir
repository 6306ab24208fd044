#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x16xi8> {tercet.unsigned}, %arg1: tensor<?xi8> {tercet.unsigned}) -> tensor<?x17xi32> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x16xi8>
    %cst = arith.constant dense_resource<b_elements> : tensor<16x17xi8>
    %cst_0 = arith.constant dense_resource<b_zero> : tensor<17xi8>
    %0 = tensor.empty(%dim) : tensor<?x16xi32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : tensor<?x16xi8>, tensor<?xi8>) outs(%0 : tensor<?x16xi32>) {
    ^bb0(%in: i8, %in_1: i8, %out: i32):
      %7 = arith.extui %in : i8 to i32
      %8 = arith.extui %in_1 : i8 to i32
      %9 = arith.subi %7, %8 : i32
      linalg.yield %9 : i32
    } -> tensor<?x16xi32>
    %2 = tensor.empty() : tensor<16x17xi32>
    %3 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%cst, %cst_0 : tensor<16x17xi8>, tensor<17xi8>) outs(%2 : tensor<16x17xi32>) {
    ^bb0(%in: i8, %in_1: i8, %out: i32):
      %7 = arith.extsi %in : i8 to i32
      %8 = arith.extsi %in_1 : i8 to i32
      %9 = arith.subi %7, %8 : i32
      linalg.yield %9 : i32
    } -> tensor<16x17xi32>
    %4 = tensor.empty(%dim) : tensor<?x17xi32>
    %c0_i32 = arith.constant 0 : i32
    %5 = linalg.fill ins(%c0_i32 : i32) outs(%4 : tensor<?x17xi32>) -> tensor<?x17xi32>
    %6 = linalg.contract indexing_maps = [#map3, #map4, #map5] ins(%1, %3 : tensor<?x16xi32>, tensor<16x17xi32>) outs(%5 : tensor<?x17xi32>) -> tensor<?x17xi32>
    return %6 : tensor<?x17xi32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      b_elements: "0x4000000001FBFAFD0602FB8404F82601F803780221030707FF500380FC030500FB020004FE04FD02FC040304FFFFF907FA0306FDF905FBFAFD070603F92FFBFE57F8FCFBF8FAFC0000FEF8CF040400FB9207080304FAF9FA001801D6FAFCFCFBFB02FE0704FDE0FDFE01F90502F8FC0603FEFAFE5CFBFD03FC03FC05F9E707FAFAFF07FCFE04FE2CFBB3FAF98C05FA03FAF9FB0500F801FCFA070404FA1E017E02FAFCFD55F9000703FFBA01FB02000407FE04060705F93A000503FF07FB065DFD03FBFD04FEFC000663FAFA0202FB036405FB0400C4050100F9FE06F90250030605F8FF050007FC9742FEFBFE6DFCF806FF07F9260001065FFFFC07FAFAFD05FDFBFF01F807FF0105160305FB078F0FFC01FB01",
      b_zero: "0x400000000604000606050407030301030303030607"
    }
  }
#-}
