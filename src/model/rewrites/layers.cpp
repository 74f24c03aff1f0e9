// Products, norms, pooling, attention and losses.

#include <cmath>
#include <limits>

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

Term matmul(const Term& a, const Term& b) { return call("matmul", {a, b}); }
Term argument(A a, size_t index) { return Term(a.node.arguments[index]); }
Term scaled(const Term& x, const Term& factor) {
  if (factor.equals(1)) return x;
  return x * (is_inexact(x.dtype()) ? factor : converted(factor, x.dtype()));
}
Term wide(const Term& x) {
  return is_complex(x.dtype()) ? x : converted(x, compute_dtype(x.dtype()));
}

Term linear(A a) {
  const Term product = matmul(a.x, call("t", {a["weight"]}));
  return a.node.has("bias") ? product + a["bias"] : product;
}

Term added_product(A a) {
  // A product that overflows a half may be scaled back into range.
  const auto term = [&](const Term& x) { return a["alpha"].equals(1) ? x : wide(x); };
  Term product = scaled(matmul(term(argument(a, 1)), term(argument(a, 2))), a["alpha"]);
  if (a.node.name() == "addbmm") product = call("sum", {product, 0});
  return a["beta"].equals(0) ? product : product + scaled(term(a.x), a["beta"]);
}

Term standardized(const Term& input, const Shape& dims, const Term& eps, bool centered = true) {
  Term x = wide(input);
  if (centered) x = x - call("mean", {x, dims, true});
  return x / call("sqrt", {call("mean", {x * x, dims, true}) + eps});
}

Term normalized_rows(A a) {
  const Shape dims = IntList(all_dims(a.x.rank())).last(a["normalized_shape"].items().size());
  const double rounding = a.x.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                         : std::numeric_limits<float>::epsilon();
  const Term eps = a.node.has("eps") ? a["eps"] : rounding;
  Term y = standardized(a.x, dims, eps, a.node.name() == "layer_norm");
  if (a.node.has("weight")) y = y * a["weight"];
  return a.node.has("bias") ? y + a["bias"] : y;
}

Term per_channel(A a, const char* parameter) { return along(a[parameter], 1, a.x.rank()); }

Term with_channel_affine(A a, Term y) {
  if (a.node.has("weight")) y = y * per_channel(a, "weight");
  return a.node.has("bias") ? y + per_channel(a, "bias") : y;
}

Term normalized_channels(A a) {
  const bool spans_batch = a.node.name() == "batch_norm";
  if (!a.node.flag(spans_batch ? "training" : "use_input_stats")) {
    const Term deviation = call("sqrt", {wide(per_channel(a, "running_var")) + a["eps"]});
    return with_channel_affine(a, (wide(a.x) - per_channel(a, "running_mean")) / deviation);
  }
  Shape dims = IntList(all_dims(a.x.rank())).drop_first(2);
  if (spans_batch) dims = join({{0}, dims});
  return with_channel_affine(a, standardized(a.x, dims, a["eps"]));
}

Term group_norm(A a) {
  const Terms sizes = a.x.sizes();
  const Term per_group =
      floor_divided(product_of(List<Term>(sizes).drop_first(1)), a["num_groups"]);
  const Term groups = reshaped(a.x, {sizes[0], a["num_groups"], per_group});
  return with_channel_affine(a, reshaped(standardized(groups, {2}, a["eps"]), sizes));
}

Term local_response_norm(A a) {
  const int64_t size = a.node.integer("size");
  const Shape margins = join({Shape(2 * (a.x.rank() - 2), 0), {size / 2, (size - 1) / 2}});
  const Term squares = call("pad", {a.x * a.x, margins});
  Term energy = call("narrow", {squares, 1, 0, a.x.size(1)});
  for (int64_t i = 1; i < size; ++i) energy = energy + call("narrow", {squares, 1, i, a.x.size(1)});
  return a.x * call("pow", {energy * (a["alpha"] / size) + a["k"], -a["beta"]});
}

Term cosine_similarity(A a) {
  const Terms both = call("broadcast_tensors", {Terms{a.x, a["x2"]}}).items();
  const auto direction = [&](const Term& x) {
    return x / call("clamp_min", {call("vector_norm", {x, 2, a["dim"], true}), a["eps"]});
  };
  return call("sum", {direction(wide(both[0])) * direction(wide(both[1])), a["dim"]});
}

Term distances(A a) {
  const Term gaps = call("unsqueeze", {a.x, -2}) - call("unsqueeze", {a["x2"], -3});
  return call("vector_norm", {gaps, a["p"], -1});
}

Term without_dropout(A a) {
  const bool trains = a.node.flag(a.node.takes("train") ? "train" : "training");
  if (!trains || a["p"].equals(0)) return a.x;
  throw NotFixed("it draws random numbers. Put the model in evaluation mode first");
}

Term attention(A a) {
  if (!a["dropout_p"].equals(0)) throw NotFixed("its dropout draws random numbers");
  const Term query = wide(a.x);
  Term key = wide(a["key"]);
  Term value = wide(a["value"]);
  if (a["enable_gqa"].flag()) {
    for (Term* shared : {&key, &value}) {
      const Term group = floor_divided(query.size(-3), shared->size(-3));
      *shared = call("repeat_interleave", {*shared, group, -3});
    }
  }
  const Term width = query.size(-1);
  const Term scale = a.node.has("scale") ? a["scale"]
                     : width.is_fixed()  ? 1 / std::sqrt(width.real())
                                         : call("rsqrt", {converted(width, query.dtype())});
  Term scores = matmul(query * scale, call("transpose", {key, -1, -2}));
  if (a["is_causal"].flag()) {
    const Term rows = along(positions(query.size(-2)), 0, 2);
    scores = call("where", {call("le", {positions(key.size(-2)), rows}), scores, kHidden});
  }
  if (!a.node.has("attn_mask")) return matmul(call("softmax", {scores, -1}), value);
  const Term mask = a["attn_mask"];
  scores = mask.dtype() == DType::kBool ? call("where", {mask, scores, kHidden}) : scores + mask;
  // A query that sees no key gets zeros, not 0 / 0.
  const Term is_blind = call("eq", {call("amax", {scores, -1, true}), kHidden});
  const Term shares = call("softmax", {call("where", {is_blind, 0, scores}), -1});
  return matmul(call("where", {is_blind, 0, shares}), value);
}

int64_t spatial_rank(A a) { return a.node.name()[a.node.name().size() - 2] - '0'; }

Term per_dim(A a, const char* parameter) {
  const Terms items = a[parameter].items();
  return items.size() == 1 ? Terms(spatial_rank(a), items.front()) : items;
}

// A string for the padding becomes numbers, and a missing batch a batch of one.
Term convolution(A a) {
  const int64_t rank = spatial_rank(a);
  const bool is_batched = a.x.rank() == rank + 2;
  Term x = is_batched ? a.x : call("unsqueeze", {a.x, 0});
  Term padding = Shape(rank, 0);
  if (!std::holds_alternative<std::string>(a.node["padding"])) {
    padding = per_dim(a, "padding");
  } else if (a.node.text("padding") == "same") {
    const Terms dilation = per_dim(a, "dilation").items();
    Shape before;
    Shape odd;
    for (int64_t dim = 0; dim < rank; ++dim) {
      const int64_t total = dilation[dim].integer() * (a["weight"].fixed_size(dim + 2) - 1);
      before.push_back(total / 2);
      odd = join({{0, total % 2}, odd});
    }
    padding = before;
    if (odd != Shape(odd.size(), 0)) x = call("pad", {x, odd});
  }
  const bool transposes = a.node.takes("output_padding");
  const Term y =
      call("convolution",
           {x, a["weight"], a["bias"], per_dim(a, "stride"), padding, per_dim(a, "dilation"),
            transposes, transposes ? per_dim(a, "output_padding") : Shape(rank, 0), a["groups"]});
  return is_batched ? y : call("select", {y, 0, 0});
}

Term adaptive_pool(A a) {
  const char* reduction = a.node.name().starts_with("adaptive_avg") ? "mean" : "amax";
  const Terms wanted = per_dim(a, "output_size").items();
  const int64_t first = a.x.rank() - std::ssize(wanted);
  Term x = a.x;
  Shape collapsed;
  for (int64_t dim = first; dim < x.rank(); ++dim) {
    const int64_t count = wanted[dim - first].integer();
    if (count == 0) return {};
    if (count == 1) {
      collapsed.push_back(dim);
      continue;
    }
    const Term size = x.size(dim);
    if (size.equals(static_cast<double>(count))) continue;
    if (size.is_fixed() && size.integer() % count == 0) {
      const Terms split = replaced(x.sizes(), dim, dim + 1, {count, size.integer() / count});
      x = call(reduction, {reshaped(x, split), dim + 1});
      continue;
    }
    Terms bins;
    for (int64_t i = 0; i < count; ++i) {
      const Term end = floor_divided(size * (i + 1) + count - 1, count);
      const Term bin = call("slice", {x, dim, floor_divided(size * i, count), end});
      bins.push_back(call(reduction, {bin, dim, true}));
    }
    x = call("cat", {bins, dim});
  }
  return collapsed.empty() ? x : call(reduction, {x, collapsed, true});
}

// Pooling in one dim, as pooling a picture of one row.
Term pool_rows(A a) {
  Terms arguments{call("unsqueeze", {a.x, -2})};
  for (size_t i = 1; i < a.node.arguments.size(); ++i) {
    const Parameter& parameter = a.node.op->parameters[i];
    const Terms items = parameter.type == BoxType::kIntList ? argument(a, i).items() : Terms();
    const Term neutral = std::string_view(parameter.name) == "padding" ? 0 : 1;
    arguments.push_back(items.empty() ? argument(a, i) : Terms{neutral, items.front()});
  }
  const char* op = a.node.name() == "max_pool1d" ? "max_pool2d" : "avg_pool2d";
  return call("squeeze", {call(op, arguments), -2});
}

Term lp_pool(A a) {
  const Term window = per_dim(a, "kernel_size");
  const Term stride = a.node.has("stride") ? a["stride"] : window;
  if (const double order = a.node.real("norm_type"); std::isinf(order)) {
    const std::string op = fmt::format("max_pool{}d", spatial_rank(a));
    const int sign = order > 0 ? 1 : -1;
    return call(op, {call("abs", {a.x}) * sign, window, stride, 0, 1, a["ceil_mode"]}) * sign;
  }
  const std::string op = fmt::format("avg_pool{}d", spatial_rank(a));
  const Term means =
      call(op, {call("pow", {a.x, a["norm_type"]}), window, stride, 0, a["ceil_mode"]});
  return call("pow", {means * product_of(window.items()), 1 / a["norm_type"]});
}

Term loss_reduced(A a, const Term& losses) {
  const std::string& reduction = a.node.text("reduction");
  if (reduction == "batchmean") return call("sum", {losses}) / a.x.size(0);
  return reduction == "none" ? losses : call(reduction, {losses});
}

Term weighted_loss(A a, const Term& losses) {
  return loss_reduced(a, a.node.has("weight") ? losses * a["weight"] : losses);
}

Term smooth_loss(A a) {
  const bool is_huber = a.node.name() == "huber_loss";
  const Term limit = a[is_huber ? "delta" : "beta"];
  const Term gap = call("abs", {a.x - a["target"]});
  const Term losses =
      call("where", {call("lt", {gap, limit}), gap * gap * 0.5 / limit, gap - limit * 0.5});
  return weighted_loss(a, is_huber ? losses * limit : losses);
}

Term binary_cross_entropy(A a) {
  const auto log = [](const Term& p) { return call("clamp_min", {call("log", {p}), -100}); };
  const bool takes_logits = a.node.takes("pos_weight");
  Term yes = takes_logits ? call("logsigmoid", {a.x}) : log(a.x);
  const Term no = takes_logits ? call("logsigmoid", {-a.x}) : log(1 - a.x);
  if (a.node.has("pos_weight")) yes = yes * a["pos_weight"];
  return weighted_loss(a, (a["target"] - 1) * no - a["target"] * yes);
}

Term kl_div(A a) {
  const Term target = a["target"];
  return loss_reduced(a, a["log_target"].flag() ? call("exp", {target}) * (target - a.x)
                                                : call("xlogy", {target, target}) - target * a.x);
}

Term distance_loss(A a) {
  if (a.node.has("weight")) return {};
  return loss_reduced(
      a, call(a.node.name() == "l1_loss" ? "abs" : "square", {wide(a.x) - a["target"]}));
}

Term nll_loss(A a) {
  const int64_t classes = a.x.rank() == 1 ? 0 : 1;
  Term labels = converted(a["target"], DType::kInt64);
  if (classes == 0) labels = call("reshape", {labels, Shape()});
  const Term counts = call("ne", {labels, a["ignore_index"]});
  const Term target = call("where", {counts, labels, 0});
  Term weights = converted(counts, a.x.dtype());
  if (a.node.has("weight")) weights = weights * call("take", {a["weight"], target});
  const Term picked = call("gather", {a.x, classes, call("unsqueeze", {target, classes})});
  const Term losses = call("where", {counts, -call("squeeze", {picked, classes}) * weights, 0});
  if (a.node.text("reduction") != "mean") return loss_reduced(a, losses);
  return call("sum", {losses}) / call("sum", {weights});
}

Term cross_entropy(A a) {
  const Term smoothing = a["label_smoothing"];
  const int64_t classes = a.x.rank() == 1 ? 0 : 1;
  Term logs = call("log_softmax", {a.x, classes});
  const bool is_soft = is_inexact(a["target"].dtype());
  if (!smoothing.equals(0) && !is_soft) return {};
  if (is_soft) {
    const Term target = a["target"] * (1 - smoothing) + smoothing / a.x.size(classes);
    if (a.node.has("weight")) logs = logs * along(a["weight"], classes, a.x.rank());
    return loss_reduced(a, -call("sum", {logs * target, classes}));
  }
  return call("nll_loss", {logs, a["target"], a["weight"], a["ignore_index"], a["reduction"]});
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"mm bmm mv dot", [](A a) { return matmul(a.x, argument(a, 1)); }},
    {"addmm addmv addbmm baddbmm", added_product},
    {"linear", linear},
    {"layer_norm rms_norm", normalized_rows},
    {"batch_norm instance_norm", normalized_channels},
    {"group_norm", group_norm},
    {"local_response_norm", local_response_norm},
    {"cosine_similarity", cosine_similarity},
    {"cdist", distances},
    {"dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout", without_dropout},
    {"scaled_dot_product_attention", attention},
    {"conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d", convolution},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d "
     "adaptive_max_pool2d adaptive_max_pool3d",
     adaptive_pool},
    {"max_pool1d avg_pool1d", pool_rows},
    {"lp_pool1d lp_pool2d lp_pool3d", lp_pool},
    {"mse_loss l1_loss", distance_loss},
    {"smooth_l1_loss huber_loss", smooth_loss},
    {"binary_cross_entropy binary_cross_entropy_with_logits", binary_cross_entropy},
    {"kl_div", kl_div},
    {"nll_loss", nll_loss},
    {"cross_entropy", cross_entropy},
});

}  // namespace

List<Rewrite> layer_rewrites() { return kRewrites; }

}  // namespace trivet::model
