#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet {

void lower(const ConcatCall& call) {
  int64_t start = 0;
  for (const Operand& input : call.inputs) {
    run_copy(input, call.output.narrow(call.dim, start, input.sizes[call.dim]));
    start += input.sizes[call.dim];
  }
}

}  // namespace trivet
