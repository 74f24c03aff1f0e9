#pragma once

// Convolutions with a 3x3 window and a stride of 1, in about a third of the multiplications.

#include "devices/cpu/epilogue.h"
#include "kernel/call.h"

namespace trivet::cpu::winograd {

// Whether the call has the right form, and is large enough to gain. Float64 never does: its users
// want the precision.
bool is_faster(const ConvolutionCall& call);

// The operands are float32, and their channels have a stride of 1: the output channels, for the
// weight. A weight that is only read may have any dtype and strides.
void convolve(const ConvolutionCall& call, EpilogueRun* epilogue);

}  // namespace trivet::cpu::winograd
