#include "compiler/frontend/onnx/VendorSchemas.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace tercet::frontend {
namespace {

/// Lists are separated by spaces. An input or an output is `name:type`, and an
/// attribute `name:i`, `name:f` or `name:s`, with an `s` more for a list. Those
/// that end in `?` are optional. An input of type `X` may be repeated.
struct Description {
  StringRef name, inputs, outputs, attributes;
  StringRef domain = "com.microsoft";
};

constexpr StringRef kSkipOutputs =
    "output:T mean:float? inv_std_var:float? input_skip_bias_sum:T?";

constexpr StringRef
    kQuantizedUnary =
        "X:A X_scale:float X_zero_point:A? Y_scale:float Y_zero_point:A?",
    kQuantizedBinary = "A:A A_scale:float A_zero_point:A? B:A B_scale:float "
                       "B_zero_point:A? C_scale:float C_zero_point:A?";

constexpr Description kDescriptions[] = {
    {"Attention",
     "input:T weights:T bias:T? mask_index:int32? past:T? attention_bias:T? "
     "past_sequence_length:int32?",
     "output:T present:T?",
     "num_heads:i mask_filter_value:f? qkv_hidden_sizes:is? scale:f? "
     "unidirectional:i? do_rotary:i? rotary_embedding_dim:i? "
     "past_present_share_buffer:i?"},
    {"BiasGelu", "A:D B:D", "C:D"},
    {"DequantizeLinear", "x:W x_scale:T x_zero_point:W?", "y:T", "axis:i?"},
    {"DynamicQuantizeLSTM",
     "X:float W:B R:B B:float? sequence_lens:int32? initial_h:float? "
     "initial_c:float? P:float? W_scale:float W_zero_point:B R_scale:float "
     "R_zero_point:B",
     "Y:float? Y_h:float? Y_c:float?",
     "activation_alpha:fs? activation_beta:fs? activations:ss? clip:f? "
     "direction:s? hidden_size:i? input_forget:i?"},
    {"DynamicQuantizeMatMul",
     "A:float B:B b_scale:float b_zero_point:B? bias:float?", "Y:float"},
    {"EmbedLayerNormalization",
     "input_ids:int32 segment_ids:int32? word_embedding:T position_embedding:T "
     "segment_embedding:T? gamma:T beta:T mask:int32? position_ids:int32?",
     "output:T mask_index:int32? embedding_sum:T?",
     "epsilon:f? mask_index_type:i?"},
    {"FastGelu", "X:D bias:D?", "Y:D"},
    {"FusedMatMul", "A:D B:D", "Y:D",
     "alpha:f? transA:i? transB:i? transBatchA:i? transBatchB:i?"},
    {"GatherBlockQuantized", "data:Q indices:I scales:T zero_points:Q?",
     "output:T", "bits:i? block_size:i? gather_axis:i? quantize_axis:i?"},
    {"Gelu", "X:D", "Y:D"},
    {"GroupQueryAttention",
     "query:T key:T? value:T? past_key:C? past_value:C? seqlens_k:int32 "
     "total_sequence_length:int32 cos_cache:T? sin_cache:T? "
     "position_ids:int64? attention_bias:T? head_sink:T? k_scale:float? "
     "v_scale:float? q_norm_weight:T? k_norm_weight:T? query_seqlens:int32?",
     "output:T present_key:C? present_value:C? output_qk:T?",
     "num_heads:i kv_num_heads:i do_rotary:i? local_window_size:i? "
     "rotary_interleaved:i? scale:f? smooth_softmax:i? softcap:f? causal:i? "
     "sliding_window_cache:i? qk_output:i? qk_norm_epsilon:f? "
     "q_norm_epsilon:f? "
     "k_norm_epsilon:f? k_quant_type:s? v_quant_type:s? kv_cache_bit_width:i?"},
    {"MatMulIntegerToFloat",
     "A:A B:B a_scale:T b_scale:T a_zero_point:A? b_zero_point:B? bias:T?",
     "Y:T"},
    {"MatMulNBits", "A:T B:uint8 scales:T zero_points:Z? g_idx:int32? bias:T?",
     "Y:T",
     "K:i N:i block_size:i accuracy_level:i? bits:i? weight_prepacked:i?"},
    {"MoE",
     "input:T router_probs:T fc1_experts_weights:T fc1_experts_bias:T? "
     "fc2_experts_weights:T fc2_experts_bias:T? fc3_experts_weights:T? "
     "fc3_experts_bias:T?",
     "output:T",
     "k:i? activation_type:s? activation_alpha:f? activation_beta:f? "
     "swiglu_fusion:i? swiglu_limit:f? "
     "swiglu_limit_after_activation:i? normalize_routing_weights:i? "
     "use_sparse_mixer:i?"},
    {"MultiHeadAttention",
     "query:T key:T? value:T? bias:T? key_padding_mask:int32? "
     "attention_bias:T? past_key:T? past_value:T? past_sequence_length:int32? "
     "cache_indirection:int32?",
     "output:T present_key:T? present_value:T?",
     "num_heads:i mask_filter_value:f? scale:f? unidirectional:i?"},
    {"QAttention",
     "input:A weight:B bias:T input_scale:T weight_scale:T mask_index:int32? "
     "input_zero_point:A? weight_zero_point:B? past:T?",
     "output:T present:T?",
     "num_heads:i mask_filter_value:f? scale:f? unidirectional:i? do_rotary:i? "
     "past_present_share_buffer:i?"},
    {"QEmbedLayerNormalization",
     "input_ids:int32 segment_ids:int32? word_embedding_quant:A "
     "position_embedding_quant:A segment_embedding:A? gamma_quant:A "
     "beta_quant:A mask:int32? word_embedding_scale:float "
     "position_embedding_scale:float segment_embedding_scale:float? "
     "gamma_scale:float beta_scale:float word_embedding_zero_point:A "
     "position_embedding_zero_point:A segment_embedding_zero_point:A? "
     "gamma_zero_point:A beta_zero_point:A",
     "layernorm_out:float mask_index_out:int32", "epsilon:f?"},
    {"QGemm",
     "A:A a_scale:float a_zero_point:A B:B b_scale:float b_zero_point:B "
     "C:int32? y_scale:float? y_zero_point:Y?",
     "Y:X", "alpha:f? transA:i? transB:i?"},
    {"QLinearAdd", kQuantizedBinary, "C:A"},
    {"QLinearAveragePool", kQuantizedUnary, "Y:A",
     "kernel_shape:is auto_pad:s? ceil_mode:i? channels_last:i? "
     "count_include_pad:i? pads:is? strides:is?"},
    {"QLinearConcat", "Y_scale:float Y_zero_point:A inputs:X", "Y:A", "axis:i"},
    {"QLinearConv",
     "x:A x_scale:float x_zero_point:A w:B w_scale:float w_zero_point:B "
     "y_scale:float y_zero_point:Y B:int32?",
     "y:Y",
     "auto_pad:s? channels_last:i? dilations:is? group:i? kernel_shape:is? "
     "pads:is? strides:is?"},
    {"QLinearGlobalAveragePool", kQuantizedUnary, "Y:A", "channels_last:i?"},
    {"QLinearLeakyRelu", kQuantizedUnary, "Y:A", "alpha:f?"},
    {"QLinearMul", kQuantizedBinary, "C:A"},
    {"QLinearReduceMean", kQuantizedUnary, "Y:A", "axes:is keepdims:i"},
    {"QLinearSigmoid", kQuantizedUnary, "Y:A"},
    {"QLinearSoftmax", kQuantizedUnary, "Y:A", "opset:i axis:i?"},
    {"QLinearWhere",
     "condition:bool X:A x_scale:float x_zero_point:A Y:A y_scale:float "
     "y_zero_point:A z_scale:float z_zero_point:A",
     "Z:A"},
    {"QMoE",
     "input:T router_probs:T fc1_experts_weights:uint8 fc1_scales:S? "
     "fc1_experts_bias:T? "
     "fc2_experts_weights:uint8 fc2_scales:S? fc2_experts_bias:T? "
     "fc3_experts_weights:uint8? fc3_scales:S? fc3_experts_bias:T? "
     "fc1_zero_points:uint8? fc2_zero_points:uint8? fc3_zero_points:uint8? "
     "router_weights:T? "
     "fc1_global_scale:float? fc2_global_scale:float? fc1_act_scale:float? "
     "fc2_act_scale:float? "
     "fc1_act_block_scale:S? fc2_act_block_scale:S?",
     "output:T",
     "k:i? activation_type:s? activation_alpha:f? activation_beta:f? "
     "swiglu_fusion:i? swiglu_limit:f? "
     "swiglu_limit_after_activation:i? normalize_routing_weights:i? "
     "use_sparse_mixer:i? "
     "accuracy_level:i? block_size:i? quant_type:s? weights_prepacked:i? "
     "expert_weight_bits:i? "
     "fc1_expert_weight_bits:i? fc2_expert_weight_bits:i? "
     "fc3_expert_weight_bits:i?"},
    {"QuantizeLinear", "x:T y_scale:T y_zero_point:W?", "y:W", "axis:i?"},
    {"QuickGelu", "X:D", "Y:D", "alpha:f?"},
    {"RotaryEmbedding", "input:T position_ids:int64 cos_cache:T sin_cache:T",
     "output:T",
     "interleaved:i? num_heads:i? rotary_embedding_dim:i? scale:f? "
     "is_packed_batching:i?"},
    {"SimplifiedLayerNormalization", "X:D scale:V", "Y:V",
     "axis:i? epsilon:f? stash_type:i?", ""},
    {"SkipLayerNormalization", "input:T skip:T gamma:T beta:T? bias:T?",
     kSkipOutputs, "epsilon:f?"},
    {"SkipSimplifiedLayerNormalization", "input:T skip:T gamma:T bias:T?",
     kSkipOutputs, "epsilon:f?"},
};

constexpr std::pair<const char *, StringRef> kTypeVariables[] = {
    {"A", "int8 uint8"},
    {"B", "int8 uint8"},
    {"C", "float float16 bfloat16 int8 uint8 float8e4m3fn"},
    {"D", "double float float16 bfloat16"},
    {"I", "int32 int64"},
    {"Q", "int4 uint4 uint8 float4e2m1 float8e4m3fn float8e4m3fnuz float8e5m2 "
          "float8e5m2fnuz"},
    {"S", "float float16 bfloat16"},
    {"T", "float float16 bfloat16"},
    {"V", "double float float16 bfloat16"},
    {"W", "int4 uint4 int8 uint8 int16 uint16 int32"},
    {"X", "int8 uint8 float"},
    {"Y", "int8 uint8"},
    {"Z", "uint8 float float16 bfloat16"},
};

std::string nameTensor(StringRef element) {
  return ("tensor(" + element + ")").str();
}

void forEntries(StringRef list,
                llvm::function_ref<void(int position, std::string name,
                                        StringRef type, bool isOptional)>
                    visit) {
  llvm::SmallVector<StringRef> entries;
  llvm::SplitString(list, entries);
  int position = 0;
  for (StringRef entry : entries) {
    bool isOptional = entry.consume_back("?");
    auto [name, type] = entry.split(':');
    visit(position++, name.str(), type, isOptional);
  }
}

onnx::OpSchema buildSchema(const Description &description) {
  using onnx::AttributeProto, onnx::OpSchema;
  OpSchema schema;
  schema.SetName(description.name.str())
      .SetDomain(description.domain.str())
      .SinceVersion(1);
  auto describe = [](std::string name, StringRef type, bool isOptional) {
    return OpSchema::FormalParameter(
        std::move(name), "", type.size() == 1 ? type.str() : nameTensor(type),
        isOptional ? OpSchema::Optional : OpSchema::Single);
  };
  forEntries(description.inputs, [&](int position, auto... entry) {
    OpSchema::FormalParameter input = describe(entry...);
    schema.Input(position,
                 input.GetTypeStr() == "X"
                     ? OpSchema::FormalParameter(input.GetName(), "", "X",
                                                 OpSchema::Variadic,
                                                 /*is_homogeneous=*/false)
                     : input);
  });
  forEntries(description.outputs, [&](int position, auto... entry) {
    schema.Output(position, describe(entry...));
  });
  forEntries(description.attributes,
             [&](int, std::string name, StringRef type, bool isOptional) {
               schema.Attr(std::move(name), "",
                           type == "i"    ? AttributeProto::INT
                           : type == "s"  ? AttributeProto::STRING
                           : type == "is" ? AttributeProto::INTS
                           : type == "fs" ? AttributeProto::FLOATS
                           : type == "ss" ? AttributeProto::STRINGS
                                          : AttributeProto::FLOAT,
                           !isOptional);
             });
  for (auto [variable, elements] : kTypeVariables) {
    std::vector<std::string> types;
    for (StringRef element : llvm::split(elements, ' '))
      types.push_back(nameTensor(element));
    schema.TypeConstraint(variable, types, "");
  }
  schema.Finalize();
  return schema;
}

} // namespace

const onnx::OpSchema *findVendorSchema(const onnx::NodeProto &node) {
  static const auto schemas =
      llvm::map_to_vector<0>(kDescriptions, buildSchema);
  for (const onnx::OpSchema &schema : schemas)
    if (node.domain() == schema.domain() && node.op_type() == schema.Name())
      return &schema;
  return nullptr;
}

} // namespace tercet::frontend
