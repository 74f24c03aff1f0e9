#pragma once

#include <cstddef>
#include <cstdint>

namespace trivet::cpu {

// Asks for some memory, which need not exist, to be brought into the second-level cache.
inline void prefetch_bytes(const std::byte* first, int64_t count) {
  constexpr int64_t kLine = 64;
  for (int64_t byte = 0; byte < count; byte += kLine) __builtin_prefetch(first + byte, 0, 2);
  asm volatile("");  // or GCC finds that the caller has no effect, and drops it
}

}  // namespace trivet::cpu
