#pragma once

// A convolution and its gradients as products whose `a` is an image, read in place through its
// windows. The groups are the batches.

#include "devices/cpu/epilogue.h"
#include "kernel/call.h"

namespace trivet::cpu {

// The operands have a compute dtype, and are split into groups: the images are
// [n, group, channel, ...], the weight [group, output, input, ...] and the bias [group, channel].
void convolve_directly(const ConvolutionCall& call, EpilogueRun* epilogue);

}  // namespace trivet::cpu
