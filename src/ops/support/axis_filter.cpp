#include "ops/support/axis_filter.h"

#include <algorithm>

#include "autograd/tape.h"
#include "base/thread_pool.h"
#include "kernel/submit.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

Operand similar(const Operand& like) { return Tensor(like).similar().operand(); }

// One tap's row of a table, repeated along the other dims of `output`.
Operand spread(const Operand& table, int64_t tap, int64_t dim, const Operand& output) {
  Shape strides(output.sizes.size(), 0);
  strides[dim] = table.strides[1];
  return table.select(0, tap).restrided(output.sizes, strides);
}

// `input` as a gather or a scatter sees it: the indexed dim, and then the dims of `output`.
Operand indexed(const Operand& input, int64_t dim, const Operand& output) {
  Shape strides = join({{input.strides[dim]}, input.strides});
  strides[1 + dim] = 0;
  return input.restrided(join({{input.sizes[dim]}, output.sizes}), strides);
}

void gather_taps(const AxisFilter& filter, const Operand& input, const Operand& output) {
  static const Formula kBlend([](Value a, Value u, Value b, Value v) { return a * u + b * v; });
  const auto row = [&](const Operand& table, int64_t tap) {
    return spread(table, tap, filter.dim, output);
  };
  const Operand source = indexed(input, filter.dim, output);
  submit(GatherCall{source, {row(filter.sources, 0)}, {}, output});
  if (!filter.weights.defined()) return;
  const Operand term = similar(output);
  for (int64_t tap = 1; tap < filter.sources.sizes[0]; ++tap) {
    submit(GatherCall{source, {row(filter.sources, tap)}, {}, term});
    // The first tap is weighted along with the second, which saves a pass.
    const MapInput earlier = tap == 1 ? MapInput(row(filter.weights, 0)) : MapInput(1);
    run_map(kBlend, output.dtype, {output, earlier, term, row(filter.weights, tap)}, {output});
  }
}

void scatter_taps(const AxisFilter& filter, const Operand& output, const Operand& input) {
  const Operand term = filter.weights.defined() ? similar(output) : output;
  run_fill(0, input);
  for (int64_t tap = 0; tap < filter.sources.sizes[0]; ++tap) {
    if (filter.weights.defined()) {
      run_map(formula_of([](Value x, Value weight) { return x * weight; }), term.dtype,
              {output, spread(filter.weights, tap, filter.dim, term)}, {term});
    }
    submit(ScatterCall{term,
                       {spread(filter.sources, tap, filter.dim, term)},
                       {},
                       Reducer::kSum,
                       indexed(input, filter.dim, term)});
  }
}

// Some filters, or else their adjoint. Each of the two is the other's gradient.
struct FilterChain {
  int64_t size_after(const AxisFilter& filter) const {
    return is_adjoint ? filter.input_size : filter.sources.sizes[1];
  }

  // The filters make several passes, so a CPU takes as many samples at a time as stay in cache.
  int64_t samples_per_piece(const Tensor& input, const Tensor& result) const {
    constexpr int64_t kBytesPerThread = 256 << 10;
    if (input.device() != kCpu || std::ranges::count(filters, 0, &AxisFilter::dim) > 0) {
      return INT64_MAX;
    }
    const int64_t bytes = std::max(input.numel(), result.numel()) * size_of(input.dtype());
    return ceil_div(kBytesPerThread * thread_count(),
                    bytes / std::max<int64_t>(input.size(0), 1) + 1);
  }

  void run(Operand from, const Operand& result) const {
    for (const AxisFilter& filter : filters) {
      Shape sizes = from.sizes;
      sizes[filter.dim] = size_after(filter);
      const Operand to = &filter == &filters.back()
                             ? result
                             : Tensor::empty(sizes, from.dtype, from.device(), format).operand();
      (is_adjoint ? scatter_taps : gather_taps)(filter, real_elements(from), real_elements(to));
      from = to;
    }
  }

  Tensor apply(const Tensor& input) const {
    Shape sizes = input.sizes();
    for (const AxisFilter& filter : filters) sizes[filter.dim] = size_after(filter);
    Tensor result = Tensor::empty(sizes, input.dtype(), input.device(), format);
    const int64_t step = samples_per_piece(input, result);
    if (step >= sizes[0]) {
      run(input.operand(), result.operand());
    } else {
      for (int64_t first = 0; first < sizes[0]; first += step) {
        const int64_t count = std::min(step, sizes[0] - first);
        run(input.operand().narrow(0, first, count), result.operand().narrow(0, first, count));
      }
    }
    if (Tape tape{is_adjoint ? "AxisFilterAdjoint" : "AxisFilter", {input}}) {
      const FilterChain gradient{{filters.rbegin(), filters.rend()}, format, !is_adjoint};
      tape.record(result, [gradient](const Backward& pass) {
        return Gradients{gradient.apply(pass.grad())};
      });
    }
    return result;
  }

  std::vector<AxisFilter> filters;  // in the order in which they run
  MemoryFormat format;
  bool is_adjoint;
};

}  // namespace

Tensor apply_filters(const std::vector<AxisFilter>& filters, const Tensor& input,
                     MemoryFormat format) {
  return FilterChain{filters, format, /*is_adjoint=*/false}.apply(input);
}

}  // namespace trivet
