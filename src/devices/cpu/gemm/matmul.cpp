#include "devices/cpu/epilogue.h"
#include "devices/cpu/gemm/pairs.h"
#include "devices/cpu/gemm/staging.h"
#include "devices/cpu/gemm/thin_halves.h"
#include "devices/cpu/kernels.h"

namespace trivet::cpu {
namespace {

using gemm::Loop;

gemm::Layout layout_of(const MatmulCall& call) {
  const auto loop = [&](int64_t dim) {
    return Loop{call.output.sizes[dim],
                {call.a.strides[dim], call.b.strides[dim], call.output.strides[dim],
                 call.bias.defined() ? call.bias.strides[dim] : 0}};
  };
  const int64_t row_dim = call.output.rank() - 2;
  const int64_t column_dim = row_dim + 1;
  SmallVector<Loop, 4> batches;
  SmallVector<Loop, 4> rows;
  for (int64_t dim = 0; dim < row_dim; ++dim) {
    // Batches that share `b` are more rows, for which it is packed once.
    (call.b.strides[dim] == 0 ? rows : batches).push_back(loop(dim));
  }
  rows.emplace_back(loop(row_dim)).step.b = 0;
  Loop columns = loop(column_dim);
  columns.step.a = 0;
  const Loop depth{call.a.sizes[column_dim],
                   {.a = call.a.strides[column_dim], .b = call.b.strides[row_dim]}};
  return {gemm::Axis(batches), gemm::Axis(rows), gemm::Axis(columns), gemm::Axis(depth)};
}

void multiply_staged(const MatmulCall& call) {
  const bool in_pairs = gemm::is_faster_in_pairs(call);
  const int64_t last = call.output.rank() - 1;
  const MatmulCall staged{in_pairs ? gemm::as_pairs(call.a, last) : gemm::staged_input(call.a),
                          in_pairs ? gemm::as_pairs(call.b, last - 1) : gemm::staged_input(call.b),
                          gemm::staged_input(call.bias), gemm::staged_output(call.output)};
  gemm::Layout layout = layout_of(staged);
  layout.holds_pairs = in_pairs;
  gemm::compute(std::move(layout), staged.a, staged.b, staged.bias, staged.output);
  copy(staged.output, call.output);
}

}  // namespace

void run(const MatmulCall& call) {
  if (call.output.numel() == 0) return;
  EpilogueRun epilogue(call.epilogue, call.output);
  if (call.output.dtype == compute_dtype(call.output.dtype)) {
    gemm::compute(layout_of(call), call.a, call.b, call.bias, call.output,
                  epilogue.if_following(call.output.data()));
  } else if (gemm::is_thin_product_of_halves(call)) {
    gemm::multiply_thin_halves(call);
  } else {
    multiply_staged(call);
  }
  epilogue.finish();
}

}  // namespace trivet::cpu
