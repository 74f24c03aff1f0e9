// Batch, instance and group normalization. kernel/lowering/channel_norm.h has their arithmetic.

#include "ops/channel_norm.inc"

#include "autograd/tape.h"
#include "kernel/device.h"
#include "kernel/lowering/channel_norm.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/standardize.h"
#include "ops/view.h"

namespace trivet {
namespace {

using namespace channel_norm;

// Undefined if the values are.
Operand by_channel(const Tensor& values, const Cells& cells) {
  return values.defined() ? reshaped(values.operand(), cells.channel_sizes()) : Operand();
}

// A view [batch, groups, group_size, ...], and the dims of it that statistics span.
Tensor grouped(const Tensor& tensor, const Cells& cells) {
  return unflatten(tensor, 1, {tensor.size(1) / cells.group_size(), cells.group_size()});
}

Shape grouped_dims(const Cells& cells) {
  Shape dims = IntList(all_dims(std::ssize(cells.sizes()) + 1)).drop_first(2);
  if (!cells.is_per_sample()) dims.push_back(0);
  return dims;
}

bool goes_as_one_call(const Operand& input, const Cells& cells, bool has_fixed_statistics) {
  return !has_fixed_statistics && !cells.is_per_sample() &&
         device_for(input.device()).prefers_batch_norm_calls();
}

void check_channel_values(const Tensor& values, const char* name, const Tensor& input) {
  TRIVET_CHECK(!values.defined() || values.numel() == input.size(1),
               "{} must have a value for each of {} channels, got sizes {}", name, input.size(1),
               values.sizes());
  check_norm_parameter_dtype(values, name, input);
}

// The optional running averages. They are either updated from the input or used in its place.
struct RunningStatistics {
  void check(const Tensor& input) const {
    TRIVET_CHECK(!used || (mean.defined() && variance.defined()),
                 "running_mean and running_var are required outside training");
    TRIVET_CHECK_VALUE(mean.defined() == variance.defined(),
                       "running_mean and running_var must be given together");
    if (!mean.defined()) return;
    check_channel_values(mean, "running_mean", input);
    check_channel_values(variance, "running_var", input);
    TRIVET_CHECK(!GradMode::is_taping() || !(mean.requires_grad() || variance.requires_grad()),
                 "running_mean and running_var must not require a gradient");
    if (used) return;
    check_sizes(variance, "running_var", mean.sizes());
    check_no_repeats(mean);
    check_no_repeats(variance);
  }

  bool is_updated() const { return !used && mean.defined(); }

  Moments moments(const Cells& cells) const {
    return {by_channel(mean, cells), 0, by_channel(variance, cells)};
  }

  void update(const Cells& cells, const Operand& new_mean, const Operand& new_variance) const {
    static const Formula kBlend([](Value mean, Value variance, Value new_mean, Value new_variance,
                                   Value momentum, Value unbiasing) {
      return Values{mean * (1 - momentum) + new_mean * momentum,
                    variance * (1 - momentum) + new_variance * unbiasing * momentum};
    });
    if (!is_updated()) return;
    const auto samples = static_cast<double>(cells.sizes()[0]);
    const double count = cells.elements_per_cell();
    run_map(
        kBlend, cells.dtype(),
        {mean.operand(), variance.operand(), cells.over_samples(new_mean, mean.sizes(), samples),
         cells.over_samples(new_variance, mean.sizes(), samples), momentum, count / (count - 1)},
        {mean.operand(), variance.operand()});
  }

  Tensor mean;
  Tensor variance;
  double momentum = 0;
  bool used = false;
};

struct ChannelNormGradient {
  Gradients operator()(const Backward& pass) const {
    return Backward::is_differentiable() ? in_ops(pass) : in_calls(pass);
  }

  Gradients in_calls(const Backward& pass) const {
    const Operand x = pass[input].operand();
    const Shape strides = strides_for_format(x.sizes, x.suggested_format());
    const BatchNormGradientCall call{
        pass.grad().operand(),
        x,
        by_channel(pass[weight], cells),
        pass[mean].operand(),
        pass[inverse_std].operand(),
        pass.needs(0) ? Operand::empty(x.sizes, strides, x.dtype, x.device()) : Operand(),
        cells.allocate(),
        cells.allocate()};
    if (goes_as_one_call(x, cells, fixed_statistics)) {
      submit(call);
    } else if (fixed_statistics) {
      differentiate(call, cells,
                    pass.needs(1) || pass.needs(2) ? Statistics::kFixed : Statistics::kFrozen);
    } else {
      differentiate(call, cells, Statistics::kMeasured);
    }
    return {
        pass.needs(0) ? Tensor(call.input_gradient) : Tensor(),
        pass.needs(1) ? Tensor(cells.over_samples(call.weight_gradient, weight_sizes)) : Tensor(),
        pass.needs(2) ? Tensor(cells.over_samples(call.bias_gradient, bias_sizes)) : Tensor()};
  }

  Gradients in_ops(const Backward& pass) const {
    const Tensor x = pass[input];
    const Tensor scale = pass[weight];
    const Tensor& grad = pass.grad();
    const Tensor scaled = scale.defined() ? grad * reshape(scale, cells.channel_sizes()) : grad;
    const auto gradients = [&](const Tensor& of_input, const Tensor& standardized) {
      const auto summed = [&](size_t which, const Tensor& terms, IntList sizes) {
        return pass.needs(which) ? reshape(sum_to_size(terms, cells.channel_sizes()), sizes)
                                 : Tensor();
      };
      return Gradients{of_input, summed(1, grad * standardized, weight_sizes),
                       summed(2, grad, bias_sizes)};
    };
    if (fixed_statistics) {
      return gradients(scaled * pass[inverse_std], (x - pass[mean]) * pass[inverse_std]);
    }
    const Standardized groups(grouped(x, cells), grouped_dims(cells), epsilon, /*centered=*/true);
    return gradients(flatten(groups.input_gradient(grouped(scaled, cells)), 1, 2),
                     flatten(groups.values(), 1, 2));
  }

  Cells cells;
  double epsilon;
  bool fixed_statistics;
  Shape weight_sizes;
  Shape bias_sizes;
  Saved input;
  Saved weight;
  Saved mean;
  Saved inverse_std;
};

// With nothing to measure, all that remains is to connect the parameters to the result.
Tensor normalize_nothing(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  Tensor output = clone(input);
  for (const Tensor& parameter : {weight, bias}) {
    if (parameter.defined()) output = output + sum(parameter);
  }
  return output;
}

// Its error is a rounding of variance + epsilon, which is all that inference uses of it.
Operand variance_of(const BatchNormCall& call, const Cells& cells) {
  static const Formula kVariance([](Value inverse_std, Value epsilon) {
    return fn::relu(1 / (inverse_std * inverse_std) - epsilon);
  });
  Operand variance = cells.allocate();
  run_map(kVariance, cells.dtype(), {call.inverse_std, call.epsilon}, {variance});
  return variance;
}

Tensor normalize_cells(const char* op, const Tensor& input, const Cells& cells,
                       const Tensor& weight, const Tensor& bias, const RunningStatistics& running,
                       double epsilon, MemoryFormat format) {
  check_floating(input, "input");
  running.check(input);
  check_channel_values(weight, "weight", input);
  check_channel_values(bias, "bias", input);
  if (input.numel() == 0) return normalize_nothing(input, weight, bias);

  Tensor output = Tensor::empty(input.sizes(), input.dtype(), input.device(), format);
  const BatchNormCall call{input.operand(), by_channel(weight, cells), by_channel(bias, cells),
                           epsilon,         output.operand(),          cells.allocate(),
                           cells.allocate()};
  if (goes_as_one_call(call.input, cells, running.used)) {
    submit(call);
    if (running.is_updated()) running.update(cells, call.mean, variance_of(call, cells));
  } else {
    const Coefficients coefficients = find_coefficients(
        call, cells, running.used ? running.moments(cells) : measure(call.input, cells));
    running.update(cells, call.mean, coefficients.variance);
    write_output(call, coefficients);  // last, so that the next op can join it
  }
  if (Tape tape{op, {input, weight, bias}}) {
    const auto sizes_of = [](const Tensor& x) { return x.defined() ? x.sizes() : Shape(); };
    tape.record(output, ChannelNormGradient{cells, epsilon, running.used, sizes_of(weight),
                                            sizes_of(bias), tape.save(input), tape.save(weight),
                                            tape.save(Tensor(call.mean)),
                                            tape.save(Tensor(call.inverse_std))});
  }
  return output;
}

void check_has_channels(const Tensor& input) {
  TRIVET_CHECK(input.dim() >= 2, "input must have a batch dim and a channel dim, got sizes {}",
               input.sizes());
}

void check_several_values(double count, const char* where, const Tensor& input) {
  TRIVET_CHECK_VALUE(count != 1, "statistics need more than 1 value per {}, got input sizes {}",
                     where, input.sizes());
}

}  // namespace

TRIVET_OP(batch_norm,
          "batch_norm(Tensor input, Tensor? running_mean, Tensor? running_var, "
          "Tensor? weight=None, Tensor? bias=None, bool training=False, float momentum=0.1, "
          "float eps=1e-05) -> Tensor",
          functional) {
  if (input.sizes() == IntList{0}) {  // no samples, which PyTorch takes to have no channels
    const Tensor samples = view(input, {0, 0});
    return view(
        batch_norm(samples, running_mean, running_var, weight, bias, training, momentum, eps), {0});
  }
  check_has_channels(input);
  TRIVET_CHECK_VALUE(eps > 0 || (eps == 0 && !training),
                     "eps must be positive, or 0 outside training, got {}", eps);
  const Cells cells = Cells::across_batch(input.operand());
  if (training) check_several_values(cells.elements_per_cell(), "channel", input);
  const Operand& elements = input.operand();
  return normalize_cells(
      "NativeBatchNorm", input, cells, weight, bias,
      {running_mean, running_var, momentum, !training}, eps,
      elements.is_dense() ? elements.suggested_format() : MemoryFormat::kContiguous);
}

TRIVET_OP(instance_norm,
          "instance_norm(Tensor input, Tensor? running_mean=None, Tensor? running_var=None, "
          "Tensor? weight=None, Tensor? bias=None, bool use_input_stats=True, float momentum=0.1, "
          "float eps=1e-05) -> Tensor",
          functional) {
  check_has_channels(input);
  const Cells cells = Cells::within_samples(input.operand());
  if (use_input_stats)
    check_several_values(cells.elements_per_cell(), "channel of a sample", input);
  return normalize_cells("InstanceNorm", input, cells, weight, bias,
                         {running_mean, running_var, momentum, !use_input_stats}, eps,
                         MemoryFormat::kContiguous);
}

TRIVET_OP(group_norm,
          "group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
          "float eps=1e-05) -> Tensor",
          function, functional, autocast(none, float32)) {
  check_has_channels(input);
  TRIVET_CHECK(num_groups > 0 && input.size(1) % num_groups == 0,
               "num_groups must be a positive divisor of the {} channels, got {}", input.size(1),
               num_groups);
  const int64_t per_group = input.numel() / num_groups;
  check_several_values(static_cast<double>(per_group), "group", input);
  const Cells cells = Cells::within_samples(input.operand(), input.size(1) / num_groups);
  return normalize_cells("NativeGroupNorm", input, cells, weight, bias, {}, eps,
                         input.operand().suggested_format());
}

}  // namespace trivet
