// Batch, instance and group normalization. Each direction is a reduce and a map over the input as
// it is, with arithmetic on a few values per channel between them, so that any layout is read in
// its own order and a neighbouring elementwise op can join the map.

#include "ops/channel_norm.inc"

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/standardize.h"
#include "ops/view.h"

namespace trivet {
namespace {

// Which elements share their statistics. A cell is a channel of the whole batch or of one sample,
// and a group is `group_size` neighbouring cells.
class Cells {
 public:
  static Cells across_batch(const Tensor& input) { return {input, false, 1}; }
  static Cells within_samples(const Tensor& input, int64_t group_size = 1) {
    return {input, true, group_size};
  }

  // [1 or batch, channels, 1, ...].
  const Shape& sizes() const { return sizes_; }
  double elements_per_cell() const { return elements_per_cell_; }
  DType dtype() const { return dtype_; }
  Operand allocate() const { return Operand::empty(sizes_, dtype_, device_); }

  Shape channel_sizes() const {
    Shape sizes = sizes_;
    sizes[0] = 1;
    return sizes;
  }
  Operand by_channel(const Tensor& values) const {
    return reshaped(values.operand(), channel_sizes());
  }
  MapInput by_channel_or(const Tensor& values, double absent) const {
    return values.defined() ? MapInput(by_channel(values)) : MapInput(absent);
  }

  // Replaces each value by the average of its group.
  void share_in_groups(const Operand& values) const {
    if (group_size_ == 1) return;
    const Operand members = reshaped(values, {values.numel() / group_size_, group_size_});
    const Operand averages = Operand::empty({members.sizes[0], 1}, dtype_, device_);
    run_reduce(members, {averages, Reducer::kSum, static_cast<double>(group_size_)});
    run_copy(averages, members);
  }

  // Sums the values of each channel's cells, into the sizes of a parameter.
  Operand over_samples(const Operand& values, IntList sizes, double divisor = 1) const {
    if (sizes_[0] == 1) return reshaped(values, sizes);
    const Operand totals = Operand::empty(channel_sizes(), dtype_, device_);
    run_reduce(values, {totals, Reducer::kSum, divisor});
    return reshaped(totals, sizes);
  }

  // A view [batch, groups, group_size, ...], and the dims of it that statistics span.
  Tensor grouped(const Tensor& tensor) const {
    return unflatten(tensor, 1, {sizes_[1] / group_size_, group_size_});
  }
  Shape grouped_dims() const {
    Shape dims = IntList(all_dims(std::ssize(sizes_) + 1)).drop_first(2);
    if (!per_sample_) dims.push_back(0);
    return dims;
  }

 private:
  Cells(const Tensor& input, bool per_sample, int64_t group_size)
      : sizes_(input.dim(), 1),
        per_sample_(per_sample),
        group_size_(group_size),
        dtype_(compute_dtype(input.dtype())),
        device_(input.device()) {
    sizes_[0] = per_sample ? input.size(0) : 1;
    sizes_[1] = input.size(1);
    elements_per_cell_ = static_cast<double>(input.numel()) / static_cast<double>(product(sizes_));
  }

  Shape sizes_;
  bool per_sample_;
  int64_t group_size_;
  DType dtype_;
  DeviceId device_;
  double elements_per_cell_;
};

// The first two moments of x - pivot in each cell. They give the variance in one pass, without
// cancellation, because the pivot is within a few standard deviations of the mean.
struct Moments {
  MapInput pivot;
  MapInput first;
  MapInput second;
};

// The mean of any 1/16 of the data is within four standard deviations of the whole's.
Operand estimate_mean(const Operand& input, const Cells& cells) {
  Operand part = input;
  int64_t shrinkage = 16;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (cells.sizes()[dim] != 1) continue;
    part.sizes[dim] = ceil_div(input.sizes[dim], shrinkage);
    shrinkage = shrinkage * part.sizes[dim] / input.sizes[dim];
  }
  Operand estimate = cells.allocate();
  const int64_t count = part.numel() / estimate.numel();
  run_reduce(part, {estimate, Reducer::kSum, static_cast<double>(count)});
  cells.share_in_groups(estimate);
  return estimate;
}

Moments measure(const Operand& input, const Cells& cells) {
  static const Formula kPowers([](Value x, Value pivot) {
    const Value offset = x - pivot;
    return Values{offset, offset * offset};
  });
  const Operand pivot = estimate_mean(input, cells);
  const Operand first = cells.allocate();
  const Operand second = cells.allocate();
  const double count = cells.elements_per_cell();
  run_reduce(kPowers, cells.dtype(), input.sizes, {input, pivot},
             {{first, Reducer::kSum, count}, {second, Reducer::kSum, count}});
  cells.share_in_groups(first);
  cells.share_in_groups(second);
  return {pivot, first, second};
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

  Moments moments(const Cells& cells) const {
    return {cells.by_channel(mean), 0, cells.by_channel(variance)};
  }

  void update(const Cells& cells, const Operand& new_mean, const Operand& new_variance) const {
    static const Formula kBlend([](Value mean, Value variance, Value new_mean, Value new_variance,
                                   Value momentum, Value unbiasing) {
      return Values{mean * (1 - momentum) + new_mean * momentum,
                    variance * (1 - momentum) + new_variance * unbiasing * momentum};
    });
    if (used || !mean.defined()) return;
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

  // The sums of g and of g (x - mean) over each cell.
  std::array<Operand, 2> sums(const Operand& g, const Operand& x, const Operand& center) const {
    static const Formula kTerms(
        [](Value g, Value x, Value mean) { return Values{g, g * (x - mean)}; });
    std::array<Operand, 2> totals{cells.allocate(), cells.allocate()};
    run_reduce(kTerms, cells.dtype(), x.sizes, {g, x, center}, {{totals[0]}, {totals[1]}});
    return totals;
  }

  // The input's gradient is a g + b x + c, where b and c are the paths through the statistics.
  Gradients in_calls(const Backward& pass) const {
    static const Formula kCoefficients(
        [](Value total, Value moment, Value mean, Value inverse_std, Value weight, Value count) {
          const Value weight_gradient = moment * inverse_std;
          const Value a = weight * inverse_std;
          const Value b = -a * inverse_std * weight_gradient / count;
          return Values{weight_gradient, a, b, -a * total / count - b * mean};
        });
    const Tensor x = pass[input];
    const Operand& g = pass.grad().operand();
    const Operand center = pass[mean].operand();
    // A frozen layer needs no pass for the sums, and nothing that comes of them.
    const bool is_frozen = fixed_statistics && !pass.needs(1) && !pass.needs(2);
    const auto [total, moment] =
        is_frozen ? std::array{center, center} : sums(g, x.operand(), center);
    const Operand weight_gradient = cells.allocate();
    const std::array factors{cells.allocate(), cells.allocate(), cells.allocate()};
    run_map(kCoefficients, cells.dtype(),
            {total, moment, center, pass[inverse_std].operand(),
             cells.by_channel_or(pass[weight], 1), cells.elements_per_cell()},
            {weight_gradient, factors[0], factors[1], factors[2]});
    return {pass.needs(0) ? input_gradient(g, x, factors) : Tensor(),
            pass.needs(1) ? Tensor(cells.over_samples(weight_gradient, weight_sizes)) : Tensor(),
            pass.needs(2) ? Tensor(cells.over_samples(total, bias_sizes)) : Tensor()};
  }

  Tensor input_gradient(const Operand& g, const Tensor& x,
                        const std::array<Operand, 3>& factors) const {
    static const Formula kDirect([](Value g, Value a) { return g * a; });
    static const Formula kComplete([](Value g, Value x, Value a, Value b, Value c) {
      return fn::mul_add(g, a, fn::mul_add(x, b, c));
    });
    const auto& [a, b, c] = factors;
    Tensor result = Tensor::empty(x.sizes(), x.dtype(), x.device(), x.operand().suggested_format());
    if (fixed_statistics) {
      run_map(kDirect, x.dtype(), {g, a}, {result.operand()});
      return result;
    }
    cells.share_in_groups(b);
    cells.share_in_groups(c);
    run_map(kComplete, x.dtype(), {g, x.operand(), a, b, c}, {result.operand()});
    return result;
  }

  Gradients in_ops(const Backward& pass) const {
    const Tensor x = pass[input];
    const Tensor scale = pass[weight];
    const Tensor& grad = pass.grad();
    const Tensor scaled = scale.defined() ? grad * reshape(scale, cells.channel_sizes()) : grad;
    const auto gradients = [&](const Tensor& of_input, const Tensor& standardized) {
      const auto by_channel = [&](size_t which, const Tensor& terms, IntList sizes) {
        return pass.needs(which) ? reshape(sum_to_size(terms, cells.channel_sizes()), sizes)
                                 : Tensor();
      };
      return Gradients{of_input, by_channel(1, grad * standardized, weight_sizes),
                       by_channel(2, grad, bias_sizes)};
    };
    if (fixed_statistics) {
      return gradients(scaled * pass[inverse_std], (x - pass[mean]) * pass[inverse_std]);
    }
    const Standardized groups(cells.grouped(x), cells.grouped_dims(), epsilon, /*centered=*/true);
    return gradients(flatten(groups.input_gradient(cells.grouped(scaled)), 1, 2),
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

Tensor normalize_cells(const char* op, const Tensor& input, const Cells& cells,
                       const Tensor& weight, const Tensor& bias, const RunningStatistics& running,
                       double epsilon, MemoryFormat format) {
  static const Formula kCoefficients(
      [](Value pivot, Value first, Value second, Value weight, Value bias, Value epsilon) {
        const Value mean = pivot + first;
        const Value variance = fn::relu(second - first * first);
        const Value inverse_std = fn::rsqrt(variance + epsilon);
        const Value scale = weight * inverse_std;
        return Values{mean, variance, inverse_std, scale, fn::mul_add(-mean, scale, bias)};
      });
  static const Formula kAffine(
      [](Value x, Value scale, Value shift) { return fn::mul_add(x, scale, shift); });

  check_floating(input, "input");
  running.check(input);
  check_channel_values(weight, "weight", input);
  check_channel_values(bias, "bias", input);
  if (input.numel() == 0) return normalize_nothing(input, weight, bias);

  const Moments moments = running.used ? running.moments(cells) : measure(input.operand(), cells);
  const Operand mean = cells.allocate();
  const Operand variance = cells.allocate();
  const Operand inverse_std = cells.allocate();
  const Operand scale = cells.allocate();
  const Operand shift = cells.allocate();
  run_map(kCoefficients, cells.dtype(),
          {moments.pivot, moments.first, moments.second, cells.by_channel_or(weight, 1),
           cells.by_channel_or(bias, 0), epsilon},
          {mean, variance, inverse_std, scale, shift});
  running.update(cells, mean, variance);

  Tensor output = Tensor::empty(input.sizes(), input.dtype(), input.device(), format);
  run_map(kAffine, input.dtype(), {input.operand(), scale, shift}, {output.operand()});
  if (Tape tape{op, {input, weight, bias}}) {
    const auto sizes_of = [](const Tensor& x) { return x.defined() ? x.sizes() : Shape(); };
    tape.record(output,
                ChannelNormGradient{cells, epsilon, running.used, sizes_of(weight), sizes_of(bias),
                                    tape.save(input), tape.save(weight), tape.save(Tensor(mean)),
                                    tape.save(Tensor(inverse_std))});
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
  const Cells cells = Cells::across_batch(input);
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
  const Cells cells = Cells::within_samples(input);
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
  const Cells cells = Cells::within_samples(input, input.size(1) / num_groups);
  return normalize_cells("NativeGroupNorm", input, cells, weight, bias, {}, eps,
                         input.operand().suggested_format());
}

}  // namespace trivet
