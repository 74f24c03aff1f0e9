#pragma once

// All that a C++ program needs: tensors, ops, autograd, graph mode and files. See docs/cpp.md.

#include "autograd/engine.h"
#include "autograd/variable.h"
#include "base/thread_pool.h"
#include "graph/region.h"
#include "kernel/accelerators.h"
#include "kernel/host.h"
#include "model/checkpoint/checkpoint.h"
#include "model/files/load_model.h"
#include "model/runner.h"
#include "ops/all.h"
#include "ops/support/operators.h"
#include "tensor/generator.h"
#include "tensor/modes.h"
#include "tensor/tensor.h"
