#pragma once

#include "model/terms.h"

namespace trivet::model {

// Emits the ops that the body of the node's op calls, and returns their results. Throws
// NoComposite if the body calls kernels, and NotFixed if it cannot keep the sizes dynamic.
Terms emit_composite(const Node& node, Probes& probes);

}  // namespace trivet::model
