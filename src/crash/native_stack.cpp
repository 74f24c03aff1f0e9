#include "crash/native_stack.h"

#include <unwind.h>

#include <algorithm>

#include "crash/symbols.h"

namespace trivet::crash {
namespace {

constexpr size_t kFramesShown = 48;

struct Registers {
  uintptr_t instruction = UINTPTR_MAX;
  uintptr_t stack = 0;
};

Registers registers_of([[maybe_unused]] const mcontext_t& machine) {
#if defined(__x86_64__)
  return {static_cast<uintptr_t>(machine.gregs[REG_RIP]),
          static_cast<uintptr_t>(machine.gregs[REG_RSP])};
#elif defined(__aarch64__)
  return {machine.pc, machine.sp};
#else
  return {};
#endif
}

// Goes back from a function's first instruction into the one that called it.
void undo_call([[maybe_unused]] mcontext_t& machine) {
#if defined(__x86_64__)
  machine.gregs[REG_RIP] = *reinterpret_cast<const greg_t*>(machine.gregs[REG_RSP]) - 1;
  machine.gregs[REG_RSP] += sizeof(greg_t);
#elif defined(__aarch64__)
  machine.pc = machine.regs[30] - 4;
#endif
}

}  // namespace

uintptr_t stack_pointer_of(const ucontext_t& context) {
  return registers_of(context.uc_mcontext).stack;
}

void NativeStack::prepare() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NO_REASON; }, nullptr);
}

void NativeStack::capture(const siginfo_t& info, ucontext_t& context) {
  size_ = 0;
  is_whole_ = false;
  // A call through a null pointer, or into an unloaded library, leaves a frame that no unwinder can
  // get past.
  starts_with_a_wild_call_ =
      info.si_signo == SIGSEGV && info.si_code > 0 &&
      reinterpret_cast<uintptr_t>(info.si_addr) == registers_of(context.uc_mcontext).instruction;
  if (starts_with_a_wild_call_) undo_call(context.uc_mcontext);
  const auto visit = [](_Unwind_Context* frame, void* self) {
    int is_interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(frame, &is_interrupted);
    const bool goes_on = static_cast<NativeStack*>(self)->add(address, is_interrupted != 0);
    return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, this);
}

bool NativeStack::add(uintptr_t address, bool is_interrupted) {
  if (size_ == 0 && !is_interrupted) return true;  // the handler's own frames
  if (address == 0) {
    is_whole_ = !is_interrupted;
    return false;
  }
  if (!is_interrupted) --address;  // a return address may already lie in the next function
  if (size_ > 0 && frames_[size_ - 1].address == address) {
    ++frames_[size_ - 1].repeats;
  } else {
    frames_[size_++] = {address, 1};
  }
  return size_ < frames_.size();
}

bool NativeStack::may_pass_through(std::string_view library) const {
  return !is_whole_ ||
         std::any_of(frames_.begin(), frames_.begin() + size_, [&](const Frame& frame) {
           return CodeLocation(frame.address).path().find(library) != std::string_view::npos;
         });
}

void NativeStack::print(Writer& out) const {
  if (starts_with_a_wild_call_) out << "  a call to an address without code, from:\n";
  for (size_t i = 0; i < std::min(size_, kFramesShown); ++i) {
    CodeLocation(frames_[i].address).print(out << "  ");
    if (frames_[i].repeats > 1) out << ", " << frames_[i].repeats << " times";
    out << "\n";
  }
  if (!is_whole_ || size_ > kFramesShown) out << "  ...\n";
}

}  // namespace trivet::crash
