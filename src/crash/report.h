#pragma once

// What a process prints when a fatal signal ends it.
//
// The heap may be corrupt and any lock held, so the report allocates nothing and uses only
// async-signal-safe calls, and the compiler's unwinder. A part of it that faults or hangs all the
// same is given up, and the rest follows.

#include <cstddef>

#include "crash/writer.h"

namespace trivet::crash {

// What libtrivet adds, if the program has loaded it. Both run in the handler.
struct Describers {
  void (*op)(Writer& out);
  void (*versions)(Writer& out);
};
// Of the Python capsule that carries a pointer to them.
inline constexpr const char* kDescribersName = "trivet.crash.Describers";

void set_describers(const Describers* describers);

// Handles the signals of faults and of `abort`: reports, and passes the signal on to the handler
// that was there before. The present handler of `python_signal` prints Python's stacks.
void install(const char* python_version, int python_signal);

// Gives this thread a second stack, on which it can report that its first has overflowed.
class SignalStack {
 public:
  SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack();

 private:
  void* memory_;
};

}  // namespace trivet::crash
