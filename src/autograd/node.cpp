#include "autograd/node.h"

#include "autograd/engine.h"
#include "tensor/modes.h"
#include "tensor/profile_log.h"

namespace trivet {
namespace {

thread_local uint64_t next_sequence = 0;
// Non-null while this thread is freeing nodes.
thread_local SmallVector<Node*, 16>* dying = nullptr;

}  // namespace

Node::Node()
    : origin(anomaly_mode.is_on ? current_origin_with_stack() : current_origin()),
      sequence(next_sequence++),
      was_recorded(thread_modes.recording) {
  if (profiling().events) log_new_node(this, sequence);
}

void Node::destroy() noexcept {
  if (dying != nullptr) {
    dying->push_back(this);
    return;
  }
  SmallVector<Node*, 16> queue{this};
  dying = &queue;
  while (!queue.empty()) {
    const Node* node = queue.back();
    queue.pop_back();
    delete node;
  }
  dying = nullptr;
}

}  // namespace trivet
