// Rewrites of a call into other kinds. An optional call has its lowering, and all required ones
// but gather, scatter and sort come down to maps in the end.

#include <algorithm>
#include <cmath>

#include "kernel/legalizer/rewrites.h"
#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet::legalizer {
namespace {

Formula combination(Reducer reducer) {
  switch (reducer) {
    case Reducer::kSum: return formula_of([](Value a, Value b) { return a + b; });
    case Reducer::kProduct: return formula_of([](Value a, Value b) { return a * b; });
    case Reducer::kMax: return formula_of([](Value a, Value b) { return fn::max(a, b); });
    default: return formula_of([](Value a, Value b) { return fn::min(a, b); });
  }
}

Scalar identity_of(Reducer reducer, DType type) {
  switch (reducer) {
    case Reducer::kSum: return 0;
    case Reducer::kProduct: return 1;
    case Reducer::kMax: return is_floating(type) ? -HUGE_VAL : lowest_value(type);
    default: return is_floating(type) ? HUGE_VAL : highest_value(type);
  }
}

void store_total(const MapInput& total, DType type, const ReduceCall::Output& output) {
  if (output.divisor == 1) {
    run_map(formula_of([](Value x) { return x; }), type, {total}, {output.operand});
  } else {
    run_map(formula_of([](Value x, Value divisor) { return x / divisor; }), type,
            {total, output.divisor}, {output.operand});
  }
}

// Folds the second half of each reduced dim onto the first, until one element is left.
void reduce_by_maps(const ReduceCall& call) {
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const ReduceCall::Output& output = call.outputs[i];
    const uint16_t value = call.program->outputs[i];
    const DType type = call.program->instructions[value].type;
    if (product(call.sizes) == 0) {
      store_total(identity_of(output.reducer, type), type, output);
      continue;
    }
    Operand values =
        evaluated(*call.program, value, call.inputs, call.sizes, output.operand.device());
    for (int64_t dim = 0; dim < values.rank(); ++dim) {
      while (values.sizes[dim] > output.operand.sizes[dim]) {
        const int64_t kept = ceil_div(values.sizes[dim], 2);
        const int64_t folded = values.sizes[dim] - kept;
        const Operand front = values.narrow(dim, 0, folded);
        run_map(combination(output.reducer), type, {front, values.narrow(dim, kept, folded)},
                {front});
        values = values.narrow(dim, 0, kept);
      }
    }
    store_total(values, type, output);
  }
}

// Each round combines every element with the one twice as far back as in the round before.
void scan_by_maps(const ScanCall& call) {
  const DType type = compute_dtype(call.output.dtype);
  const int64_t dim = call.input.rank() - 1;
  const int64_t size = call.input.sizes[dim];
  Operand totals = contiguous_copy(call.input, type);
  for (int64_t distance = 1; distance < size; distance *= 2) {
    const Operand next = Operand::empty(totals.sizes, type, totals.device());
    const int64_t rest = size - distance;
    run_copy(totals.narrow(dim, 0, distance), next.narrow(dim, 0, distance));
    run_map(combination(call.reducer), type,
            {totals.narrow(dim, 0, rest), totals.narrow(dim, distance, rest)},
            {next.narrow(dim, distance, rest)});
    totals = next;
  }
  run_copy(totals, call.output);
}

void arg_reduce_by_reductions(const ArgReduceCall& call) {
  const Operand& input = call.input;
  const int64_t dim = input.rank() - 1;
  const Operand extremes =
      Operand::empty(call.indices.sizes, compute_dtype(input.dtype), input.device());
  run_reduce(input, {extremes.unsqueeze(dim), call.reducer});
  static const Formula kPositionIfExtreme([](Value x, Value extreme, Value position, Value none) {
    return fn::select(x == extreme || fn::is_nan(x), integer(position), integer(none));
  });
  run_reduce(
      kPositionIfExtreme, input.dtype, input.sizes,
      {input, extremes.unsqueeze(dim), MapInput::index_along(input.sizes, dim), input.sizes[dim]},
      {{call.indices.unsqueeze(dim), Reducer::kMin}});
  if (call.values.defined()) run_copy(extremes, call.values);
}

void matmul_by_reduction(const MatmulCall& call) {
  const Operand& output = call.output;
  const int64_t rank = output.rank();
  const Operand sums = Operand::empty(output.sizes, compute_dtype(output.dtype), output.device());
  run_reduce(combination(Reducer::kProduct), sums.dtype,
             join({output.sizes, {call.a.sizes.back()}}),
             {call.a.unsqueeze(rank - 1), call.b.transpose(rank - 2, rank - 1).unsqueeze(rank - 2)},
             {{sums.unsqueeze(rank)}});
  if (!call.bias.defined()) return run_copy(sums, output);
  run_map(combination(Reducer::kSum), sums.dtype, {sums, call.bias}, {output});
}

}  // namespace

bool drop_empty_operands(Call call, const Target& /*target*/) {
  const auto is_empty = [](const Operand& operand) { return operand.numel() == 0; };
  if (auto* concat = std::get_if<ConcatCall>(&call)) {
    if (std::erase_if(concat->inputs, is_empty) == 0) return false;
    submit(std::move(call));
    return true;
  }
  if (const auto* matmul = std::get_if<MatmulCall>(&call);
      matmul != nullptr && is_empty(matmul->a)) {
    matmul->bias.defined() ? run_copy(matmul->bias, matmul->output) : run_fill(0, matmul->output);
    return true;
  }
  if (const auto* reduce = std::get_if<ReduceCall>(&call);
      reduce != nullptr && product(reduce->sizes) == 0) {
    reduce_by_maps(*reduce);
    return true;
  }
  const auto* scatter = std::get_if<ScatterCall>(&call);
  return scatter != nullptr && is_empty(scatter->updates);
}

bool lower_to_simpler_calls(Call call, const Target& target) {
  if (std::holds_alternative<ConcatCall>(call)) return try_lowering(call);
  for (const Operand* operand : all_operands(call)) {
    if (is_index(call, operand)) continue;
    // If the pieces would end on the host, one visit there is better than many. And no compute type
    // keeps the order of uint64.
    if (target.device.opcodes(compute_dtype(operand->dtype)).empty()) return false;
    if (operand->dtype == DType::kUInt64) return false;
  }
  if (const auto* reduce = std::get_if<ReduceCall>(&call)) {
    reduce_by_maps(*reduce);
  } else if (const auto* scan = std::get_if<ScanCall>(&call)) {
    scan_by_maps(*scan);
  } else if (const auto* arg_reduce = std::get_if<ArgReduceCall>(&call)) {
    arg_reduce_by_reductions(*arg_reduce);
  } else if (const auto* matmul = std::get_if<MatmulCall>(&call)) {
    matmul_by_reduction(*matmul);
  } else {
    return try_lowering(call);
  }
  return true;
}

}  // namespace trivet::legalizer
