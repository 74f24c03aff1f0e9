#pragma once

#include "kernel/call.h"

namespace trivet {

// The memory that a call touches, for the passes that treat all calls alike.
struct CallOperands {
  explicit CallOperands(Call& call);

  SmallVector<Operand*, 8> inputs;
  SmallVector<Operand*, 4> outputs;
};

// Such as "matmul".
const char* kind_name(const Call& call);
// Of a matmul, a convolution or attention, done the plain way; zero for any other call.
double multiply_adds(const Call& call);

}  // namespace trivet
