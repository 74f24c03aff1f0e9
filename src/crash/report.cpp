#include "crash/report.h"

#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "crash/native_stack.h"

namespace trivet::crash {
namespace {

// Several nested signal frames, of up to 11 KB each with AMX, and the report's own buffers.
constexpr size_t kSignalStackBytes = size_t{256} << 10;
constexpr unsigned kSecondsForAPart = 5;

using Action = struct sigaction;

struct FatalSignal {
  int number;
  const char* name;
  Action before{};
};
std::array<FatalSignal, 7> fatal_signals{{{SIGSEGV, "SIGSEGV (segmentation fault)"},
                                          {SIGBUS, "SIGBUS (bus error)"},
                                          {SIGABRT, "SIGABRT (abort)"},
                                          {SIGFPE, "SIGFPE (arithmetic error)"},
                                          {SIGILL, "SIGILL (illegal instruction)"},
                                          {SIGTRAP, "SIGTRAP (trap)"},
                                          {SIGSYS, "SIGSYS (forbidden system call)"}}};

std::array<char, 512> fixed_versions;
int python_stack_signal;
Action python_stack_action;
std::atomic<const Describers*> core_describers;

// One thread reports at a time, so these need not take room on its stack.
std::atomic<pthread_t> reporting_thread;
sigjmp_buf end_of_part;
volatile std::sig_atomic_t is_in_part;
NativeStack native_stack;

// Sets a signal's handler, and lets this thread take it, until the end of the scope.
class HandlerScope {
 public:
  HandlerScope(int signal, void (*handler)(int)) : signal_(signal) {
    Action action{};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER | SA_ONSTACK;
    sigaction(signal, &action, &action_before_);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, &mask_before_);
  }
  HandlerScope(const HandlerScope&) = delete;
  HandlerScope& operator=(const HandlerScope&) = delete;
  ~HandlerScope() {
    pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
    sigaction(signal_, &action_before_, nullptr);
  }

 private:
  int signal_;
  Action action_before_{};
  sigset_t mask_before_{};
};

void wait_for_the_report() {
  while (reporting_thread != pthread_t{}) poll(nullptr, 0, 10);
}

// For a fault, an abort or the alarm, while a report is being written. Any thread may get either.
void give_up_part(int signal) {
  const pthread_t reporter = reporting_thread;
  if (pthread_self() == reporter) {
    if (is_in_part != 0) siglongjmp(end_of_part, 1);
  } else if (signal != SIGALRM) {
    wait_for_the_report();
  } else if (reporter != pthread_t{}) {
    pthread_kill(reporter, SIGALRM);
  }
}

// Returns whether the part ran to its end.
template <class Part>
bool attempt(const Part& part) {
  if (sigsetjmp(end_of_part, /*savemask=*/1) != 0) {
    is_in_part = 0;
    return false;
  }
  is_in_part = 1;
  alarm(kSecondsForAPart);
  part();
  is_in_part = 0;
  return true;
}

const char* cause_of(const siginfo_t& info, const ucontext_t& context) {
  constexpr uintptr_t kNear = 64 << 10;
  const auto address = reinterpret_cast<uintptr_t>(info.si_addr);
  switch (info.si_signo) {
    case SIGSEGV:
      if (address < kNear) return "a null pointer";
      if (address - stack_pointer_of(context) + kNear < 2 * kNear) return "a stack overflow";
      return info.si_code == SEGV_ACCERR ? "memory that forbids this access" : "unmapped memory";
    case SIGBUS:
      if (info.si_code != BUS_ADRERR) return "a misaligned access, or a fault of the hardware";
      return "a mapped file that is too short, or whose disk or /dev/shm is full";
    case SIGFPE:
      return info.si_code == FPE_INTDIV ? "an integer division by zero, or one that overflows"
                                        : "a trapped operation";
    case SIGTRAP: return "a deliberate trap, or a breakpoint without a debugger";
    default: return "code for another processor, or a deliberate trap";
  }
}

void print_signal(Writer& out, const FatalSignal& signal, const siginfo_t& info,
                  const ucontext_t& context) {
  out << "\ntrivet: fatal signal " << signal.name << " in process " << getpid() << "\n";
  if (info.si_code > 0 && signal.number == SIGSYS) {
    out << "  a filter, such as a container's, refused system call " << info.si_syscall << "\n";
  } else if (info.si_code > 0 && info.si_code != SI_KERNEL) {
    out << "  at address " << Hex{reinterpret_cast<uintptr_t>(info.si_addr)} << ": "
        << cause_of(info, context) << "\n";
  } else if (info.si_code <= 0 && info.si_pid != getpid()) {
    out << "  sent by process " << info.si_pid << "\n";
  }
}

void print_op(Writer& out) {
  // A thread's first use of libtrivet's thread-local variables allocates them, so a thread that is
  // known to be elsewhere is not asked.
  const Describers* describers = core_describers;
  if (describers != nullptr && native_stack.may_pass_through("/libtrivet")) {
    describers->op(out);
  } else {
    out << "  none\n";
  }
}

// Python's own way to print from a signal handler is public only as a handler of `faulthandler`.
void print_python_stacks(Writer& out) {
  Action present{};
  sigaction(python_stack_signal, nullptr, &present);
  if (present.sa_handler != python_stack_action.sa_handler) {
    out << "  none: the interpreter has ended\n";
    return;
  }
  present.sa_handler(python_stack_signal);
}

void print_versions(Writer& out) {
  out << "  " << fixed_versions.data() << "\n";
  if (const Describers* describers = core_describers) describers->versions(out);
}

void report(const FatalSignal& signal, const siginfo_t& info, ucontext_t& context) {
  const HandlerScope faults(SIGSEGV, give_up_part);
  const HandlerScope bus_errors(SIGBUS, give_up_part);
  const HandlerScope aborts(SIGABRT, give_up_part);  // the unwinder's answer to a broken table
  const HandlerScope time_limit(SIGALRM, give_up_part);
  const HandlerScope closed_pipe(SIGPIPE, SIG_IGN);
  Writer out;
  const auto section = [&](const char* title, const auto& print) {
    if (attempt([&] { print(out << "\n" << title << ":\n"); })) return;
    attempt([&] { out << "\n  (the rest of this could not be read)\n"; });
  };
  // If even this fails, nobody is reading.
  if (attempt([&] { print_signal(out, signal, info, context); })) {
    const mcontext_t registers = context.uc_mcontext;
    attempt([&] { native_stack.capture(info, context); });
    context.uc_mcontext = registers;
    section("Current op", print_op);
    section("Python stack", print_python_stacks);
    section("Native stack (most recent call first)", [](Writer& to) { native_stack.print(to); });
    section("Versions", print_versions);
  }
  alarm(0);
}

void on_fatal_signal(int number, siginfo_t* info, void* context) {
  const int error_before = errno;
  const FatalSignal& signal = *std::ranges::find(fatal_signals, number, &FatalSignal::number);
  pthread_t reporter{};
  const bool is_first = reporting_thread.compare_exchange_strong(reporter, pthread_self());
  if (is_first) {
    report(signal, *info, *static_cast<ucontext_t*>(context));
  } else if (reporter != pthread_self()) {
    wait_for_the_report();
  }
  sigaction(number, &signal.before, nullptr);
  raise(number);
  // An earlier handler has returned, or this is process 1, which only the fault itself can end.
  if (is_first) reporting_thread = pthread_t{};
  errno = error_before;
}

void note_versions(const char* python) {
  utsname system{};
  uname(&system);
  std::array<char, 64> c_library{};
#ifdef _CS_GNU_LIBC_VERSION
  confstr(_CS_GNU_LIBC_VERSION, c_library.data(), c_library.size());
#endif
  std::snprintf(fixed_versions.data(), fixed_versions.size(),
                "Trivet %s, Python %.*s, %s %s %s%s%s", TRIVET_VERSION,
                static_cast<int>(std::strcspn(python, " ")), python, system.sysname, system.release,
                system.machine, c_library[0] != '\0' ? ", " : "", c_library.data());
}

}  // namespace

void set_describers(const Describers* describers) { core_describers = describers; }

void install(const char* python_version, int python_signal) {
  note_versions(python_version);
  python_stack_signal = python_signal;
  sigaction(python_signal, nullptr, &python_stack_action);
  NativeStack::prepare();
  // Never given back, so that a crash in another library's exit code is reported too.
  alignas(SignalStack) static std::array<std::byte, sizeof(SignalStack)> main_stack;
  new (main_stack.data()) SignalStack;

  Action action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (FatalSignal& signal : fatal_signals) {
    sigaction(signal.number, nullptr, &signal.before);
    if (signal.before.sa_handler != SIG_IGN) sigaction(signal.number, &action, nullptr);
  }
}

SignalStack::SignalStack()
    : memory_(mmap(nullptr, kSignalStackBytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)) {
  if (memory_ == MAP_FAILED) return;
  const stack_t stack{.ss_sp = memory_, .ss_size = kSignalStackBytes};
  sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  if (memory_ == MAP_FAILED) return;
  const stack_t none{.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
  munmap(memory_, kSignalStackBytes);
}

}  // namespace trivet::crash
