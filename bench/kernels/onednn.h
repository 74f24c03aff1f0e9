#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernel/call.h"

namespace trivet::bench {

// One of oneDNN's ways to do a convolution, with the operands already in the layouts it wants.
struct PeerKernel {
  std::string name;
  std::function<void()> run;
  std::function<Operand()> result;  // of the last run
};

// The direct kernels for channels-last and for blocked images, the one that oneDNN picks itself,
// and Winograd's, as far as it has them for this ungrouped float32 call in two dims.
std::vector<PeerKernel> onednn_kernels(const ConvolutionCall& call);

std::string onednn_version();
void set_onednn_threads(int count);
// Idle OpenMP threads spin for milliseconds, on the cores that the next timing needs.
void stop_onednn_threads();

}  // namespace trivet::bench
