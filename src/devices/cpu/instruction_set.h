#pragma once

// Which of their compiled forms the vector kernels take: the best that the processor can run,
// unless TRIVET_ISA names another when the library is loaded.

#include <string_view>
#include <vector>

namespace trivet::cpu {

// The one in use: "avx512", "avx2", "ssse3", "neon" or "scalar".
std::string_view instruction_set();

// Those that are compiled in and that this processor can run, best first.
std::vector<std::string_view> instruction_sets();

// For tests. No kernel may be running.
void use_instruction_set(std::string_view name);

}  // namespace trivet::cpu
