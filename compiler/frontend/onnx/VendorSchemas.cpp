#include "compiler/frontend/onnx/VendorSchemas.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace tercet::frontend {
namespace {

/// Lists are separated by spaces. An input or an output is `name:type`, and an
/// attribute `name:i`, `name:f`, `name:s` or `name:is`. Those that end in `?`
/// are optional.
struct Description {
  StringRef name, inputs, outputs, attributes;
  StringRef domain = "com.microsoft";
};

constexpr StringRef kSkipOutputs =
    "output:T mean:float? inv_std_var:float? input_skip_bias_sum:T?";

constexpr Description kDescriptions[] = {
    {"Attention",
     "input:T weights:T bias:T? mask_index:int32? past:T? attention_bias:T? "
     "past_sequence_length:int32?",
     "output:T present:T?",
     "num_heads:i mask_filter_value:f? qkv_hidden_sizes:is? scale:f? "
     "unidirectional:i? do_rotary:i? rotary_embedding_dim:i? "
     "past_present_share_buffer:i?"},
    {"BiasGelu", "A:D B:D", "C:D"},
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
    schema.Input(position, describe(entry...));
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
