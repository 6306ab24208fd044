func.func @main(%arg0: tensor<?x?xf8E4M3FN>, %arg1: tensor<?xf8E4M3FN>) -> tensor<?xf8E4M3FN> {
  %reduced = linalg.reduce { arith.maximumf } ins(%arg0 : tensor<?x?xf8E4M3FN>) outs(%arg1 : tensor<?xf8E4M3FN>) dimensions = [1] 
  return %reduced : tensor<?xf8E4M3FN>
}
