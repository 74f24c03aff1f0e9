#include "ops/support/host_values.h"

#include "kernel/host.h"
#include "ops/reduce.h"

namespace trivet {

bool all_true(const Tensor& condition) {
  return condition.device().is_meta() || read_scalar(all(condition).operand()).to_bool();
}

int64_t read_count(const Tensor& count) {
  TRIVET_CHECK_IMPLEMENTED(!count.device().is_meta(),
                           "the result's sizes depend on values, and a meta tensor has none");
  return read_scalar(count.operand()).to_int();
}

}  // namespace trivet
