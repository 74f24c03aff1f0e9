#pragma once

// The one place where autocast, the tracer and the profiler meet the ops.
//
// While any of them is on, a thread's ops go through them as boxed calls, the ops inside a
// composite included. While none is, an op pays for the test of two bytes.

#include <atomic>
#include <initializer_list>

#include "ops/support/registry.h"
#include "tensor/modes.h"

namespace trivet {

// In the order in which they see an op, so that a trace holds the casts that autocast makes.
enum class Stage : uint8_t { kProfiler, kAutocast, kTracer };

// An op on its way to its body.
class OpCall {
 public:
  OpCall(const Op& op, std::vector<Boxed> arguments) : op(op), arguments(std::move(arguments)) {}

  // Runs the later stages, and then the body. The arguments stay readable.
  Boxed proceed();

  const Op& op;
  std::vector<Boxed> arguments;  // one for each parameter, defaults filled in; None is absent

 private:
  size_t next_stage_ = 0;
};

using Interceptor = Boxed (*)(OpCall& call);

// The profiler's stage is set on every thread from the start, and runs only while this is.
extern std::atomic<bool> profiles_ops;
Boxed profile_op(OpCall& call);

inline bool is_intercepted() {
  return thread_modes.intercepts_ops || profiles_ops.load(std::memory_order_relaxed);
}

// Sets this thread's interceptor for a stage, or none for null. Returns the one before.
Interceptor set_interceptor(Stage stage, Interceptor interceptor);
bool has_interceptor(Stage stage);

class InterceptorScope {
 public:
  InterceptorScope(Stage stage, Interceptor interceptor)
      : stage_(stage), before_(set_interceptor(stage, interceptor)) {}
  InterceptorScope(const InterceptorScope&) = delete;
  InterceptorScope& operator=(const InterceptorScope&) = delete;
  ~InterceptorScope() { set_interceptor(stage_, before_); }

 private:
  Stage stage_;
  Interceptor before_;
};

// The rest serves the generated code.

// False once for the call that OpCall::proceed makes to reach the body.
bool enters_interceptors();

// Boxing is out of line, as every op would otherwise compile its own copy.
template <class T>
Boxed box_argument(const void* value);

struct ArgumentView {
  template <class T>
  ArgumentView(const T& argument) : value(&argument), box(box_argument<T>) {}

  const void* value;
  Boxed (*box)(const void*);
};

template <class Result>
[[gnu::cold]] Result intercept(const Op& op, std::initializer_list<ArgumentView> arguments);

}  // namespace trivet
