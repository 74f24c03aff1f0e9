#pragma once

// Convolutions that have too few channels to fill a vector, such as an image filter or a network's
// last layer. Their vectors run along the pixels of each channel's plane instead.

#include "kernel/call.h"

namespace trivet::cpu::planes {

// For both, the operands are split into groups as `convolve_directly` has them. They may have any
// layout, and any dtype that is computed in float32.
bool is_faster(const ConvolutionCall& call);
void convolve(const ConvolutionCall& call);

}  // namespace trivet::cpu::planes
