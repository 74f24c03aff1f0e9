#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <string_view>

#include "crash/writer.h"

namespace trivet::crash {

// Zero on an architecture whose registers are not known here.
uintptr_t stack_pointer_of(const ucontext_t& context);

// The calls that a signal has interrupted in this thread.
class NativeStack {
 public:
  // Lets the unwinder set itself up, which it must not do in a handler.
  static void prepare();

  // May change the registers in `context`. If a broken stack makes it fault, the frames found until
  // then remain.
  void capture(const siginfo_t& info, ucontext_t& context);
  // False only if the whole stack is known, and no frame lies in a file with this in its path.
  bool may_pass_through(std::string_view library) const;
  void print(Writer& out) const;

 private:
  struct Frame {
    uintptr_t address;  // within the instruction that faulted, or that made the call
    int64_t repeats;    // of a function that calls itself
  };

  bool add(uintptr_t address, bool is_interrupted);

  std::array<Frame, 128> frames_{};
  size_t size_ = 0;
  bool is_whole_ = false;
  bool starts_with_a_wild_call_ = false;
};

}  // namespace trivet::crash
