#pragma once

#include <utility>

namespace trivet {

// The switches that change what an op does. Each thread has its own.
struct Modes {
  bool grad_enabled = true;
  bool inference = false;
  bool recording = false;            // graph mode: calls wait for a flush
  bool forbids_early_flush = false;  // `fullgraph=True`
  bool intercepts_ops = false;       // see ops/support/intercept.h
};

extern constinit thread_local Modes thread_modes;

class GradMode {
 public:
  explicit GradMode(bool enabled) : before_(std::exchange(thread_modes.grad_enabled, enabled)) {}
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { thread_modes.grad_enabled = before_; }

  // Whether ops go on the tape.
  static bool is_taping() { return thread_modes.grad_enabled && !thread_modes.inference; }

 private:
  bool before_;
};

struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

}  // namespace trivet
