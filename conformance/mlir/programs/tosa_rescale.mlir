// Centres bytes on 128 and halves them.
func.func @main(%x: tensor<5xui8>) -> tensor<5xi8> {
  %multiplier = "tosa.const"() <{values = dense<1073741824> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<31> : tensor<1xi8>}> : () -> tensor<1xi8>
  %centre = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %multiplier, %shift, %centre, %zero
      {scale32 = true, rounding_mode = "SINGLE_ROUND", per_channel = false,
       input_unsigned = true, output_unsigned = false}
      : (tensor<5xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<5xi8>
  return %y : tensor<5xi8>
}
