#pragma once

// All that a C++ program needs: tensors, every op and autograd. See examples/cpp.

#include "autograd/engine.h"
#include "autograd/variable.h"
#include "base/thread_pool.h"
#include "kernel/host.h"
#include "ops/all.h"
#include "ops/support/operators.h"
#include "tensor/generator.h"
#include "tensor/modes.h"
#include "tensor/tensor.h"
