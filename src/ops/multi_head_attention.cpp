// The whole of nn.MultiheadAttention: projections, masks, attention and the output projection.

#include "ops/multi_head_attention.inc"
//
#include <cmath>

#include "ops/attention.h"
#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/dropout.h"
#include "ops/factory.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/softmax.h"
#include "ops/split.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// One tensor for each of the query, the key and the value.
struct Triple {
  Tensor query;
  Tensor key;
  Tensor value;
};

Triple thirds(const Tensor& packed, int64_t width, int64_t dim) {
  if (!packed.defined()) return {};
  TRIVET_CHECK(width > 0 && packed.size(dim) == 3 * width,
               "a packed projection must have 3 * {} rows, got {}", width, packed.sizes());
  const std::vector<Tensor> parts = split(packed, width, dim);
  return {parts[0], parts[1], parts[2]};
}

void check_inputs(const Triple& inputs, int64_t width, int64_t heads) {
  const auto& [query, key, value] = inputs;
  TRIVET_CHECK_KIND(
      kAssertion,
      (query.dim() == 2 || query.dim() == 3) && key.dim() == query.dim() &&
          value.dim() == query.dim(),
      "query, key and value must all have 3 dims, or 2 without a batch, got {}, {} and {}",
      query.sizes(), key.sizes(), value.sizes());
  TRIVET_CHECK_KIND(kAssertion, query.size(-1) == width,
                    "the query's last size must be embed_dim={}, got {}", width, query.sizes());
  TRIVET_CHECK_KIND(kAssertion, heads > 0 && width % heads == 0,
                    "num_heads must divide embed_dim={}, got {}", width, heads);
  TRIVET_CHECK_KIND(kAssertion,
                    IntList(key.sizes()).drop_last(1) == IntList(value.sizes()).drop_last(1),
                    "key and value must have the same length and batch, got {} and {}", key.sizes(),
                    value.sizes());
  TRIVET_CHECK(query.dim() == 2 || query.size(1) == key.size(1),
               "query and key must have the same batch, got {} and {}", query.sizes(), key.sizes());
}

// Inputs are [length, batch, features]. If they are views of batch-first tensors, projecting those
// saves a copy.
Tensor project(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (input.dim() == 2) return unsqueeze(linear(input, weight, bias), 1);
  if (input.stride(0) >= input.stride(1)) return linear(input, weight, bias);
  return transpose(linear(transpose(input, 0, 1), weight, bias), 0, 1);
}

Triple project_separately(const Triple& inputs, const Triple& weights, const Tensor& bias) {
  TRIVET_CHECK_KIND(
      kAssertion, weights.query.defined() && weights.key.defined() && weights.value.defined(),
      "use_separate_proj_weight needs q_proj_weight, k_proj_weight and v_proj_weight");
  const Triple biases = thirds(bias, inputs.query.size(-1), 0);
  return {project(inputs.query, weights.query, biases.query),
          project(inputs.key, weights.key, biases.key),
          project(inputs.value, weights.value, biases.value)};
}

Triple project_packed(const Triple& inputs, const Tensor& weight, const Tensor& bias) {
  TRIVET_CHECK_KIND(kAssertion, weight.defined(),
                    "in_proj_weight is needed without use_separate_proj_weight");
  const int64_t width = inputs.query.size(-1);
  if (inputs.query.is(inputs.key) && inputs.key.is(inputs.value)) {
    return thirds(project(inputs.query, weight, bias), width, -1);
  }
  return project_separately(inputs, thirds(weight, width, 0), bias);
}

// From [length, batch, features] to [batch, heads, length, features / heads].
Tensor split_heads(const Tensor& rows, int64_t heads, int64_t head_width) {
  return permute(unflatten(rows, 2, {heads, head_width}), {1, 2, 0, 3});
}

// A key or a value in heads, replaced by `fixed` or followed by the position `learned`.
Tensor source_heads(const Tensor& projected, const Tensor& learned, const Tensor& fixed,
                    const Tensor& query) {
  const int64_t batch = query.size(0);
  const int64_t heads = query.size(1);
  const int64_t width = query.size(3);
  if (fixed.defined()) {
    TRIVET_CHECK_KIND(kAssertion, !learned.defined(), "a static key or value cannot take a bias");
    TRIVET_CHECK_KIND(kAssertion,
                      fixed.dim() == 3 && fixed.size(0) == batch * heads && fixed.size(2) == width,
                      "a static key or value must be [{}, length, {}], got {}", batch * heads,
                      width, fixed.sizes());
    return unflatten(fixed, 0, {batch, heads});
  }
  if (!learned.defined()) return split_heads(projected, heads, width);
  return split_heads(cat({projected, expand(learned, {1, batch, heads * width})}, 0), heads, width);
}

Tensor with_zeros_appended(const Tensor& tensor, int64_t dim, int64_t count) {
  if (count == 0) return tensor;
  Shape sizes = tensor.sizes();
  sizes[dim] = count;
  return cat({tensor, zeros(sizes, TensorOptions::like(tensor))}, dim);
}

// Here true hides a key, which is the opposite of scaled_dot_product_attention's convention.
Tensor as_shift(const Tensor& mask, DType dtype) {
  if (is_floating(mask.dtype())) return mask;
  TRIVET_CHECK_KIND(kAssertion, mask.dtype() == DType::kBool,
                    "a mask must be bool or floating, got {}", mask.dtype());
  return where(mask, -std::numeric_limits<double>::infinity(), zeros({}, {dtype, mask.device()}));
}

// Turns the user's masks into a term of four dims to add to the scores.
struct MaskShapes {
  Tensor attention_shift(const Tensor& mask) const {
    const Shape per_head{batch * heads, queries, keys};
    TRIVET_CHECK_KIND(
        kAssertion, mask.dim() == 2 || (mask.dim() == 3 && (batched || mask.sizes() == per_head)),
        "attn_mask must be [{}, {}] or {}, got {}", queries, keys, per_head, mask.sizes());
    check_sizes(mask, "attn_mask", IntList(per_head).last(mask.dim()));
    const Shape leading = mask.dim() == 2 ? Shape{1, 1} : Shape{batch, heads};
    return reshape(as_shift(mask, dtype), join({leading, {queries, keys}}));
  }

  Tensor padding_shift(const Tensor& mask) const {
    const Shape sizes = batched ? Shape{batch, keys} : Shape{keys};
    TRIVET_CHECK_KIND(kAssertion, mask.sizes() == sizes, "key_padding_mask must be {}, got {}",
                      sizes, mask.sizes());
    return reshape(as_shift(mask, dtype), {batch, 1, 1, keys});
  }

  Tensor shift(const Tensor& attention, const Tensor& padding) const {
    if (!attention.defined()) return padding.defined() ? padding_shift(padding) : Tensor();
    if (!padding.defined()) return attention_shift(attention);
    return attention_shift(attention) + padding_shift(padding);
  }

  bool batched;
  int64_t batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  DType dtype;
};

Tensor visible_weights(const Triple& heads, const Tensor& shift, double dropout_p) {
  const double scale = 1 / std::sqrt(static_cast<double>(heads.query.size(3)));
  const Tensor scores = matmul(heads.query * scale, transpose(heads.key, 2, 3));
  check_same_dtype(scores, "query", shift, "a floating mask");
  return dropout(softmax(shift.defined() ? scores + shift : scores, -1), dropout_p, true);
}

}  // namespace

TRIVET_OP(multi_head_attention_forward,
          "multi_head_attention_forward(Tensor query, Tensor key, Tensor value, "
          "int embed_dim_to_check, int num_heads, Tensor? in_proj_weight, Tensor? in_proj_bias, "
          "Tensor? bias_k, Tensor? bias_v, bool add_zero_attn, float dropout_p, "
          "Tensor out_proj_weight, Tensor? out_proj_bias, bool training=True, "
          "Tensor? key_padding_mask=None, bool need_weights=True, Tensor? attn_mask=None, "
          "bool use_separate_proj_weight=False, Tensor? q_proj_weight=None, "
          "Tensor? k_proj_weight=None, Tensor? v_proj_weight=None, Tensor? static_k=None, "
          "Tensor? static_v=None, bool average_attn_weights=True, bool is_causal=False) "
          "-> (Tensor, Tensor)",
          functional, autocast(lower)) {
  const Triple inputs{query, key, value};
  check_inputs(inputs, embed_dim_to_check, num_heads);
  TRIVET_CHECK_KIND(kAssertion, bias_k.defined() == bias_v.defined(),
                    "bias_k and bias_v must be given together");
  TRIVET_CHECK(!is_causal || attn_mask.defined(),
               "is_causal only describes attn_mask, which must be given too");
  const bool batched = query.dim() == 3;

  const Triple projected =
      use_separate_proj_weight
          ? project_separately(inputs, {q_proj_weight, k_proj_weight, v_proj_weight}, in_proj_bias)
          : project_packed(inputs, in_proj_weight, in_proj_bias);
  Triple heads{split_heads(projected.query, num_heads, embed_dim_to_check / num_heads)};
  heads.key = source_heads(projected.key, bias_k, static_k, heads.query);
  heads.value = source_heads(projected.value, bias_v, static_v, heads.query);
  const int64_t given_keys = heads.key.size(2) - int64_t{bias_k.defined()};
  heads.key = with_zeros_appended(heads.key, 2, int64_t{add_zero_attn});
  heads.value = with_zeros_appended(heads.value, 2, int64_t{add_zero_attn});

  const bool causal = is_causal && !key_padding_mask.defined() && !need_weights;
  const MaskShapes shapes{batched,       heads.query.size(0), num_heads,
                          query.size(0), given_keys,          query.dtype()};
  Tensor shift = shapes.shift(causal ? Tensor() : attn_mask, key_padding_mask);
  if (shift.defined()) shift = with_zeros_appended(shift, 3, heads.key.size(2) - given_keys);

  const double drop = training ? dropout_p : 0;
  Tensor weights = need_weights ? visible_weights(heads, shift, drop) : Tensor();
  const Tensor attended =
      need_weights
          ? matmul(weights, heads.value)
          : scaled_dot_product_attention(heads.query, heads.key, heads.value, shift, drop, causal);
  const Tensor output =
      linear(flatten(permute(attended, {2, 0, 1, 3}), 2, 3), out_proj_weight, out_proj_bias);
  if (need_weights && average_attn_weights) weights = mean(weights, Shape{1});
  if (batched) return {output, weights};
  return {squeeze_dim(output, 1), need_weights ? squeeze_dim(weights, 0) : weights};
}

}  // namespace trivet
