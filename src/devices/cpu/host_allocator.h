#pragma once

#include "tensor/allocator.h"

namespace trivet::cpu {

// Thread-safe, usable in a forked child, and never destroyed.
Allocator& host_allocator();

}  // namespace trivet::cpu
