#pragma once

// Keeps the rearranged copies of an operand that products read again and again, as they do a
// model's weights in inference. A copy dies with its storage, or at the first use after a write.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "devices/cpu/scratch.h"
#include "tensor/storage.h"

namespace trivet::cpu::gemm {

using CachedForm = std::shared_ptr<const Scratch<std::byte>>;

// `key` says what the copy holds, and `fill` makes it. The result is null until the same copy has
// been asked for a few times with no write between, which never happens in training. It is also
// null for memory that can change unseen, and when the cache is full.
CachedForm cached_form(Storage& storage, const std::vector<int64_t>& key, int64_t bytes,
                       FunctionRef<void(std::byte*)> fill);

// Of all the copies together.
int64_t cached_bytes();

}  // namespace trivet::cpu::gemm
