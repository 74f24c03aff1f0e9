#pragma once

#include <cstddef>
#include <cstdint>

namespace trivet::cpu {

// The values are those of `__builtin_prefetch`.
enum class Cache : uint8_t { kFirst = 3, kSecond = 2 };

// Asks for some memory, which need not exist, to be brought into a level of cache.
template <Cache kCache = Cache::kSecond>
inline void prefetch_bytes(const std::byte* first, int64_t count) {
  constexpr int64_t kLine = 64;
  for (int64_t byte = 0; byte < count; byte += kLine) {
    __builtin_prefetch(first + byte, 0, static_cast<int>(kCache));
  }
  asm volatile("");  // or GCC finds that the caller has no effect, and drops it
}

}  // namespace trivet::cpu
