#include "base/thread_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <thread>

#include "base/cpu_limits.h"
#include "base/error.h"
#include "base/long_call.h"
#include "base/origin.h"
#include "base/scoped_value.h"

namespace trivet {
namespace {

constexpr int kMostThreads = 1024;
// Waking a thread takes tens of microseconds, and the next op usually comes sooner than this.
constexpr auto kSpinTime = std::chrono::microseconds(300);
// More ranges than threads, so that a thread that loses its core holds nobody up.
constexpr int64_t kRangesPerThread = 8;
// Ctrl-C is seen between ranges, so a long loop gets more of them.
constexpr int64_t kMostGrainsInARange = 1024;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns false if `done` has not come true within kSpinTime.
bool spin_until(FunctionRef<bool()> done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int turn = 1; !done(); ++turn) {
    relax();
    if (turn % 256 != 0) continue;
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();  // gives way when the cores are oversubscribed
  }
  return true;
}

// The consecutive tasks that one worker has yet to start.
class alignas(64) Share {
 public:
  static constexpr int64_t kMostTasks = UINT32_MAX;

  void assign(int64_t begin, int64_t end) {
    span_.store({static_cast<uint32_t>(begin), static_cast<uint32_t>(end)},
                std::memory_order_relaxed);
  }
  std::optional<int64_t> take_first() {
    for (Span span = span_; span.begin < span.end;) {
      if (span_.compare_exchange_weak(span, {span.begin + 1, span.end})) return span.begin;
    }
    return std::nullopt;
  }
  bool give_later_half(Share& idle) {
    for (Span span = span_; span.begin < span.end;) {
      const uint32_t middle = span.begin + (span.end - span.begin) / 2;
      if (!span_.compare_exchange_weak(span, {span.begin, middle})) continue;
      idle.assign(middle, span.end);
      return true;
    }
    return false;
  }

 private:
  struct alignas(8) Span {
    uint32_t begin;
    uint32_t end;
  };
  std::atomic<Span> span_;
};

class Job {
 public:
  Job(int64_t count, int workers, FunctionRef<void(int64_t, int)> task)
      : count_(count), workers_(workers), task_(task) {}

  int workers() const { return workers_; }

  void deal(std::span<Share> shares) {
    shares_ = shares;
    for (int i = 0; i < workers_; ++i) {
      shares_[i].assign(count_ * i / workers_, count_ * (i + 1) / workers_);
    }
  }

  void work(int worker) noexcept {
    if (worker >= workers_) return;
    const OpScope scope(op_);
    const ScopedValue activity(thread_activity, activity_);
    try {
      while (const std::optional<int64_t> index = next_task(worker)) {
        task_(*index, worker);
        if (worker == 0) poll_interrupt();
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::optional<int64_t> next_task(int worker) {
    Share& own = shares_[worker];
    for (int offset = 1; !failed_.load(std::memory_order_relaxed);) {
      if (const std::optional<int64_t> index = own.take_first()) return index;
      while (offset < workers_ && !shares_[(worker + offset) % workers_].give_later_half(own)) {
        ++offset;
      }
      if (offset == workers_) break;
    }
    return std::nullopt;
  }

  int64_t count_;
  int workers_;
  FunctionRef<void(int64_t, int)> task_;
  const char* op_ = OpScope::current();
  Activity activity_ = thread_activity;
  std::span<Share> shares_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

// The caller works too, and waits only for the threads that joined before the tasks ran out.
class Pool {
 public:
  bool is_taken() const { return taken_.load(std::memory_order_relaxed); }

  bool try_run(Job& job) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    start_threads(job.workers() - 1);
    job.deal(shares_);
    job_ = &job;
    state_ = (state_ & kRoundMask) + kOneRound + kOpen;
    if (sleepers_ > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
    job.work(0);
    state_ &= ~kOpen;
    while (!spin_until([&] { return (state_ & kJoinedMask) == 0; })) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // state_: the round's number in the upper 32 bits, then whether it is open, then who has joined.
  static constexpr uint64_t kOneRound = uint64_t{1} << 32;
  static constexpr uint64_t kRoundMask = ~(kOneRound - 1);
  static constexpr uint64_t kOpen = uint64_t{1} << 31;
  static constexpr uint64_t kJoinedMask = kOpen - 1;

  void start_threads(int wanted) noexcept {
    for (; threads_ < wanted && !cannot_start_more_; ++threads_) {
      try {
        std::thread([this, worker = threads_ + 1] { serve(worker); }).detach();
      } catch (const std::system_error&) {
        cannot_start_more_ = true;  // a process limit: the threads that exist do the work
      }
    }
  }

  [[noreturn]] void serve(int worker) {
    block_asynchronous_signals();
    add_signal_stack();
    for (uint64_t round = 0;;) {
      const auto has_news = [&] { return (state_ & kRoundMask) != round; };
      if (worker >= thread_count() || !spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, has_news);
        --sleepers_;
      }
      uint64_t state = state_;
      while ((state & kOpen) != 0 && !state_.compare_exchange_weak(state, state + 1)) relax();
      round = state & kRoundMask;
      if ((state & kOpen) == 0) continue;
      job_->work(worker);
      --state_;
    }
  }

  // A signal that a worker took would not wake the program's own thread from a blocking call.
  static void block_asynchronous_signals() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
      sigdelset(&signals, fault);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  }

  // On this, a handler can report that the worker's own stack has overflowed.
  static void add_signal_stack() {
    constexpr size_t kBytes = size_t{256} << 10;
    void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    const stack_t stack{.ss_sp = memory, .ss_size = kBytes};
    if (memory != MAP_FAILED) sigaltstack(&stack, nullptr);
  }

  std::atomic<bool> taken_ = false;
  std::atomic<uint64_t> state_ = 0;
  Job* job_ = nullptr;
  std::array<Share, kMostThreads> shares_;
  int threads_ = 0;
  bool cannot_start_more_ = false;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed. A forked child has none of the threads, so it starts a pool of its own.
Pool* pool = new Pool;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });

std::atomic<int> chosen_thread_count = 0;

}  // namespace

int thread_count() {
  if (chosen_thread_count.load(std::memory_order_relaxed) == 0) {
    set_thread_count(default_thread_count());
  }
  return chosen_thread_count.load(std::memory_order_relaxed);
}

int available_threads() { return pool->is_taken() ? 1 : thread_count(); }

void set_thread_count(int count) {
  TRIVET_CHECK(count > 0, "the number of threads must be positive, got {}", count);
  chosen_thread_count = std::min(count, kMostThreads);
}

void parallel_tasks(int64_t count, int workers, FunctionRef<void(int64_t index, int worker)> task) {
  workers = static_cast<int>(std::min<int64_t>({count, workers, thread_count()}));
  if (workers > 1 && count <= Share::kMostTasks) {
    Job job(count, workers, task);
    if (pool->try_run(job)) {
      job.rethrow();
      return;
    }
  }
  for (int64_t index = 0; index < count; ++index) {
    if (index > 0) poll_interrupt();
    task(index, 0);
  }
}

void parallel_for(int64_t count, int64_t grain,
                  FunctionRef<void(int64_t begin, int64_t end)> body) {
  if (count <= 0) return;
  const int threads = thread_count();
  const int64_t grains = count / std::max<int64_t>(grain, 1);
  int64_t ranges =
      std::min(grains, std::max(threads * kRangesPerThread, grains / kMostGrainsInARange));
  if (ranges <= 1) {
    body(0, count);
    return;
  }
  if (ranges > threads) ranges -= ranges % threads;
  const auto start = [&](int64_t range) {
    return range * (count / ranges) + std::min(range, count % ranges);
  };
  parallel_tasks(ranges, threads,
                 [&](int64_t range, int) { body(start(range), start(range + 1)); });
}

}  // namespace trivet
