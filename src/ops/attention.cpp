// Scaled dot-product attention: one call where the weights need not exist, and else a composite.

#include "ops/attention.inc"
//
#include <cmath>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/dropout.h"
#include "ops/factory.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/softmax.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// The counterpart of a call's `Attention`, in tensors.
struct Arguments {
  Attention operands() const {
    const Shape scores = join({IntList(query.sizes()).drop_last(1), {key.size(-2)}});
    return {query.operand(), key.operand(),
            value.operand(), mask.defined() ? mask.operand().expand(scores) : Operand(),
            causal,          scale};
  }

  Tensor query;
  Tensor key;
  Tensor value;
  Tensor mask;
  bool causal;
  double scale;
};

Tensor widened(const Tensor& tensor) { return to_dtype(tensor, compute_dtype(tensor.dtype())); }
Tensor transposed(const Tensor& matrices) { return transpose(matrices, -1, -2); }

// Both masks as one term to add to the scores; undefined if there is neither.
Tensor score_shift(const Arguments& given) {
  if (!given.mask.defined() && !given.causal) return {};
  const TensorOptions options{compute_dtype(given.query.dtype()), given.query.device()};
  Tensor shift = zeros({}, options);
  if (given.mask.defined()) {
    shift = is_floating(given.mask.dtype()) ? to_dtype(given.mask, shift.dtype())
                                            : where(given.mask, shift, kHidden);
  }
  if (!given.causal) return shift;
  const auto positions = [&](const Tensor& rows) {
    return arange(rows.size(-2), {DType::kInt64, rows.device()});
  };
  return where(positions(given.key) <= unsqueeze(positions(given.query), 1), shift, kHidden);
}

// In the compute dtype.
Tensor attention_weights(const Arguments& given) {
  const Tensor scores = matmul(widened(given.query) * given.scale, transposed(widened(given.key)));
  const Tensor shift = score_shift(given);
  if (!shift.defined()) return softmax(scores, -1);
  if (!given.mask.defined()) return softmax(scores + shift, -1);
  // A query that sees no key would get 0 / 0.
  const Tensor blind = all(eq(shift, kHidden), Shape{-1}, true);
  return masked_fill(softmax(scores + masked_fill(shift, blind, 0), -1), blind, 0);
}

Tensor composite_attention(const Arguments& given, double dropout_p) {
  Tensor weights = attention_weights(given);
  if (dropout_p > 0) weights = dropout(weights, dropout_p, true);
  return to_dtype(matmul(weights, widened(given.value)), given.query.dtype());
}

Gradients composite_gradients(const Arguments& given, const Tensor& output_gradient) {
  const Tensor grad = widened(output_gradient);
  const Tensor weights = attention_weights(given);
  const Tensor weighted = weights * matmul(grad, transposed(widened(given.value)));
  const Tensor scores = (weighted - weights * sum(weighted, Shape{-1}, true)) * given.scale;
  return {matmul(scores, widened(given.key)), matmul(transposed(scores), widened(given.query)),
          matmul(transposed(weights), grad)};
}

Gradients fused_gradients(const Arguments& given, const Tensor& output, const Tensor& log_sum_exp,
                          const Tensor& output_gradient) {
  Gradients gradients{given.query.similar(), given.key.similar(), given.value.similar()};
  submit(AttentionGradientCall{given.operands(), output.operand(), log_sum_exp.operand(),
                               output_gradient.operand(), gradients[0].operand(),
                               gradients[1].operand(), gradients[2].operand()});
  return gradients;
}

// For arguments of four dims with the same batch and heads. Fills the new tensor `output`.
Tensor fused_attention(const Arguments& given, Tensor output) {
  const Tensor log_sum_exp =
      output.new_empty(IntList(output.sizes()).first(3), compute_dtype(output.dtype()));
  submit(AttentionCall{given.operands(), output.operand(), log_sum_exp.operand()});
  if (Tape tape{"ScaledDotProductAttention", {given.query, given.key, given.value}}) {
    tape.record(output, [query = tape.save(given.query), key = tape.save(given.key),
                         value = tape.save(given.value), mask = tape.save(given.mask),
                         output = tape.save(output), totals = tape.save(log_sum_exp),
                         causal = given.causal, scale = given.scale](const Backward& pass) {
      const Arguments saved{pass[query], pass[key], pass[value], pass[mask], causal, scale};
      if (Backward::is_differentiable()) return composite_gradients(saved, pass.grad());
      return fused_gradients(saved, pass[output], pass[totals], pass.grad());
    });
  }
  return output;
}

IntList batch_of(const Tensor& matrices) { return IntList(matrices.sizes()).drop_last(2); }

// Broadcasts matrices to `batch`, and gives that two dims.
Tensor with_four_dims(const Tensor& tensor, IntList batch) {
  if (tensor.dim() == 4 && batch_of(tensor) == batch) return tensor;
  const Shape padded = join({{1, 1}, tensor.sizes()});
  const IntList matrix = IntList(padded).last(2);
  const Shape folded =
      batch.empty() ? Shape{1, 1} : Shape{product(batch.drop_last(1)), batch.back()};
  return reshape(expand(tensor, join({batch, matrix})), join({folded, matrix}));
}

// Where PyTorch lays the output out like the query, which makes merging the heads a view.
bool follows_query_layout(const Arguments& given) {
  const auto is_regular = [&](const Tensor& tensor) {
    return tensor.dim() == 4 && batch_of(tensor) == batch_of(given.query) &&
           tensor.size(3) == given.query.size(-1) && tensor.stride(3) == 1;
  };
  return is_regular(given.query) && is_regular(given.key) && is_regular(given.value) &&
         (!given.mask.defined() || given.mask.dim() == 2 || given.mask.dim() == 4);
}

// The fused gradient gets the weights back from log(sum(exp(scores))), in which a whole row of huge
// masks rounds the sum away. PyTorch accepts that for its regular layout, and nowhere else.
bool needs_exact_weights(const Arguments& given) {
  const bool has_gradient =
      GradMode::is_taping() &&
      (given.query.requires_grad() || given.key.requires_grad() || given.value.requires_grad());
  return has_gradient && given.mask.defined() && is_floating(given.mask.dtype()) &&
         !follows_query_layout(given);
}

Tensor batched_attention(Arguments given, IntList batch) {
  if (follows_query_layout(given)) return fused_attention(given, given.query.similar());
  for (Tensor* tensor : {&given.query, &given.key, &given.value, &given.mask}) {
    if (tensor->defined()) *tensor = with_four_dims(*tensor, batch);
  }
  const Shape matrix{given.query.size(2), given.value.size(3)};
  const Tensor output =
      fused_attention(given, given.query.new_empty(join({batch_of(given.query), matrix})));
  return batch.size() == 2 ? output : view(output, join({batch, matrix}));
}

// Repeats each head of a key or a value for the group of query heads that shares it.
Tensor repeat_heads(const Tensor& shared, int64_t heads) {
  const int64_t groups = shared.size(-3);
  if (groups == heads) return shared;
  TRIVET_CHECK(groups > 0 && heads % groups == 0,
               "the heads of key and value must divide the query's {}, got {}", heads, groups);
  const Tensor grouped = unsqueeze(shared, -3);
  Shape sizes = grouped.sizes();
  sizes[sizes.size() - 3] = heads / groups;
  return flatten(expand(grouped, sizes), -4, -3);
}

void check_inputs(const Tensor& query, const Tensor& key, const Tensor& value) {
  TRIVET_CHECK(
      query.dim() >= 2 && key.dim() >= 2 && value.dim() >= 2 && query.size(-1) == key.size(-1) &&
          key.size(-2) == value.size(-2),
      "expected query [..., l, e], key [..., s, e] and value [..., s, v], got {}, {} and {}",
      query.sizes(), key.sizes(), value.sizes());
  check_floating(query, "query");
  check_same_dtype(query, "query", key, "key");
  check_same_dtype(query, "query", value, "value");
}

void check_mask(const Tensor& mask, DType dtype, IntList score_sizes) {
  TRIVET_CHECK(
      mask.dtype() == DType::kBool || mask.dtype() == DType::kFloat32 || mask.dtype() == dtype,
      "attn_mask must be bool, float32 or the query's {}, got {}", dtype, mask.dtype());
  TRIVET_CHECK(broadcasts_to(mask.sizes(), score_sizes),
               "attn_mask must broadcast to the scores' sizes {}, got {}", score_sizes,
               mask.sizes());
}

}  // namespace

TRIVET_OP(scaled_dot_product_attention,
          "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
          "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, "
          "float? scale=None, bool enable_gqa=False) -> Tensor",
          functional, autocast(lower)) {
  check_inputs(query, key, value);
  TRIVET_CHECK(dropout_p <= 1, "dropout_p must be at most 1, got {}", dropout_p);
  const double width = std::fmax(static_cast<double>(query.size(-1)), 1);
  Arguments given{query, key, value, attn_mask, is_causal, scale.value_or(1 / std::sqrt(width))};
  if (enable_gqa) {
    given.key = repeat_heads(key, query.size(-3));
    given.value = repeat_heads(value, query.size(-3));
  }
  const Shape score_batch = broadcast_shapes(batch_of(query), batch_of(given.key));
  if (attn_mask.defined()) {
    check_mask(attn_mask, query.dtype(), join({score_batch, {query.size(-2), key.size(-2)}}));
  }
  const bool learns_mask =
      attn_mask.defined() && attn_mask.requires_grad() && GradMode::is_taping();
  if (dropout_p > 0 || learns_mask || needs_exact_weights(given)) {
    return composite_attention(given, dropout_p);
  }
  return batched_attention(given, broadcast_shapes(score_batch, batch_of(given.value)));
}

}  // namespace trivet
