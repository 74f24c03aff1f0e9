// Pooling as a gather or a scatter through a table of each window's positions.

#include <algorithm>
#include <limits>

#include "kernel/host.h"
#include "kernel/lowering/lowering.h"
#include "kernel/pool_spans.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

// Each plane of the input is flattened and given one spare position at its end, which stands for
// the padding and fills up the table's short rows.
class PoolLowering {
 public:
  explicit PoolLowering(const PoolCall& call)
      : call_(call),
        windows_(call),
        dtype_(compute_dtype(call.input.dtype)),
        output_sizes_{call.input.sizes[0], call.input.sizes[1], windows_.output_positions()},
        planes_(allocate({output_sizes_[0], output_sizes_[1], windows_.input_positions() + 1},
                         dtype_)) {}

  void maximum() const {
    const Operand table = position_table();
    const Scalar lowest = is_floating(dtype_) ? Scalar(-std::numeric_limits<double>::infinity())
                                              : lowest_value(call_.input.dtype);
    const Operand values = allocate(output_sizes_, dtype_);
    const Operand choices = allocate(output_sizes_, DType::kInt64);
    submit(ArgReduceCall{gather_windows(table, lowest), Reducer::kMax, values, choices});
    run_copy(unflattened(values), call_.output);
    if (!call_.indices.defined()) return;
    const Operand positions = allocate(output_sizes_, DType::kInt64);
    submit(GatherCall{table.permute({3, 0, 1, 2}), {choices}, {}, positions});
    run_copy(unflattened(positions), call_.indices);
  }

  void average() const {
    const Operand sums = allocate(output_sizes_, dtype_);
    run_reduce(gather_windows(position_table(), 0), {sums.unsqueeze(3)});
    divide(unflattened(sums), call_.output);
  }

  void maximum_gradient() const {
    add_to_input(reshaped(contiguous_copy(call_.output, dtype_), output_sizes_),
                 reshaped(call_.indices, output_sizes_));
  }

  void average_gradient() const {
    const Operand table = position_table();
    const Operand shares = allocate(output_sizes_, dtype_);
    divide(call_.output, unflattened(shares));
    add_to_input(shares.unsqueeze(3).expand(table.sizes), table);
  }

 private:
  Operand allocate(IntList sizes, DType dtype) const {
    return Operand::empty(sizes, dtype, call_.input.device());
  }
  Operand unflattened(const Operand& results) const {
    return reshaped(results, call_.output.sizes);
  }
  Operand planes_as_input() const {
    return reshaped(planes_.narrow(2, 0, windows_.input_positions()), call_.input.sizes);
  }
  // The planes as a gather or a scatter takes them: [position, batch, channels, ...].
  Operand planes_indexed_by(const Operand& indices) const {
    Shape strides{1, planes_.strides[0], planes_.strides[1]};
    strides.resize(indices.rank() + 1, 0);
    return planes_.restrided(join({{planes_.sizes[2]}, indices.sizes}), strides);
  }

  // [batch, channels, output positions, longest window], the same for every plane.
  Operand position_table() const {
    int64_t longest = 1;
    windows_.for_each([&](int64_t, const PoolWindow& window) {
      int64_t length = 0;
      window.for_each_position([&](int64_t) { ++length; });
      longest = std::max(longest, length);
    });
    const Operand table = allocate({output_sizes_[2], longest}, DType::kInt64);
    std::vector<int64_t> positions(table.numel(), windows_.input_positions());
    windows_.for_each([&](int64_t output, const PoolWindow& window) {
      int64_t next = output * longest;
      window.for_each_position([&](int64_t position) { positions[next++] = position; });
    });
    write_elements(positions.data(), table);
    return table.expand(join({output_sizes_, {longest}}));
  }

  Operand gather_windows(const Operand& table, const Scalar& padding) const {
    run_fill(padding, planes_);
    run_copy(call_.input, planes_as_input());
    Operand gathered = allocate(table.sizes, dtype_);
    submit(GatherCall{planes_indexed_by(table), {table}, {}, gathered});
    return gathered;
  }

  void add_to_input(const Operand& updates, const Operand& positions) const {
    run_fill(0, planes_);
    submit(ScatterCall{updates, {positions}, {}, Reducer::kSum, planes_indexed_by(positions)});
    run_copy(planes_as_input(), call_.input);
  }

  void divide(const Operand& sums, const Operand& averages) const {
    static const Formula kExact([](Value sum, Value count) { return sum / count; });
    static const Formula kWhole([](Value sum, Value count) { return fn::trunc_div(sum, count); });
    std::vector<double> counts;
    windows_.for_each(
        [&](int64_t, const PoolWindow& window) { counts.push_back(window.divisor()); });
    const Operand on_host =
        Operand::empty(IntList(sums.sizes).drop_first(2), DType::kFloat64, kCpu);
    write_elements(counts.data(), on_host);
    const Operand divisors = allocate(on_host.sizes, dtype_);
    run_copy(on_host, divisors);
    run_map(is_floating(dtype_) ? kExact : kWhole, dtype_, {sums, divisors}, {averages});
  }

  const PoolCall& call_;
  PoolWindows windows_;
  DType dtype_;
  Shape output_sizes_;
  Operand planes_;
};

}  // namespace

void lower(const PoolCall& call) {
  const PoolLowering lowering(call);
  if (call.kind == PoolCall::Kind::kMax) {
    call.gradient ? lowering.maximum_gradient() : lowering.maximum();
  } else {
    call.gradient ? lowering.average_gradient() : lowering.average();
  }
}

}  // namespace trivet
