#include "devices/cpu/epilogue.h"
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
    const MatmulCall staged{gemm::staged_input(call.a), gemm::staged_input(call.b),
                            gemm::staged_input(call.bias), gemm::staged_output(call.output)};
    run(staged);
    copy(staged.output, call.output);
  }
  epilogue.finish();
}

}  // namespace trivet::cpu
