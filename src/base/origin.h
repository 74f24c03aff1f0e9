#pragma once

// Where a piece of work comes from. Work that runs away from its line (a gradient, a recorded call,
// a call in a device's queue) keeps its origin, so that errors and reports can point back to it.

#include <exception>
#include <string>

namespace trivet {

// A line of the program. There is one object for each, never freed, so its address stands for it
// and anything may read it, a signal handler too.
struct SourceLine {
  const char* file;
  const char* function;
  int line;
  const SourceLine* caller;  // only in a whole stack
};

struct Origin {
  const SourceLine* line = nullptr;  // null without a host language
  const char* op = nullptr;          // that the program called there; may be null
  bool is_backward = false;          // the work is for that op's gradient
};

// What a host language knows of its program. Trivet's own frames do not count as the program's.
struct SourceHooks {
  const void* (*current_frame)() = [] { return static_cast<const void*>(nullptr); };
  // Both look only at the frames that have been entered since `outer`, and may find nothing.
  const SourceLine* (*find_line)(const void* outer) = nullptr;
  const SourceLine* (*find_stack)(const void* outer) = nullptr;
  std::string (*text_of)(const SourceLine& line) = nullptr;
  // Adds to an exception of the host's own, and ignores any other.
  void (*add_note)(const std::exception& error, const std::string& note) = nullptr;
};
void set_source_hooks(const SourceHooks& hooks);

// These need the host's lock. The first takes a few nanoseconds a frame; with the second, the line
// has its callers.
Origin current_origin();
Origin current_origin_with_stack();

struct CallOperands;

// What a thread is doing, in plain values that a signal handler may read. The pool's workers take
// on that of the thread that they work for.
struct Activity {
  const Origin* origin = nullptr;      // of the innermost OriginScope
  const void* frame = nullptr;         // the host's, when that scope began
  const CallOperands* call = nullptr;  // that a device is being given
};
extern constinit thread_local Activity thread_activity;

// Work in this scope counts as that of `origin`, unless it calls back into the program.
class OriginScope {
 public:
  explicit OriginScope(const Origin& origin);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope() { thread_activity = before_; }

 private:
  Origin origin_;
  Activity before_;
};

// As in Python's tracebacks: the outermost call first, each with its text.
std::string format_stack(const SourceLine& innermost);
// Such as "the backward pass of mul, called at", and the line.
std::string describe(const Origin& origin);

// Inside a handler: throws the exception on with a note, unless it has had one from here.
[[noreturn]] void rethrow_with_note(const std::string& note);
// The same, with the origin of the work that failed.
[[noreturn]] void rethrow_from(const Origin& origin);

}  // namespace trivet
