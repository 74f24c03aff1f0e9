#pragma once

namespace trivet::bench {

// The float32 operations a second of multiply-adds that never leave the registers, on Trivet's
// threads and with the instruction set of its kernels.
double measure_peak();

}  // namespace trivet::bench
