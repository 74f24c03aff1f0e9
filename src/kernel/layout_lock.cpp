#include "kernel/layout_lock.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/long_call.h"

namespace trivet {

struct LayoutLock::Queue {
  bool is_granted(const LayoutLock* lock) const {
    return std::none_of(locks.begin(), std::ranges::find(locks, lock),
                        [&](const LayoutLock* earlier) { return earlier->conflicts_with(*lock); });
  }

  void forget_other_threads() {
    const std::thread::id self = std::this_thread::get_id();
    std::erase_if(locks, [&](const LayoutLock* lock) { return lock->thread_ != self; });
    new (&released) std::condition_variable;
  }

  std::mutex mutex;
  std::condition_variable released;
  std::vector<const LayoutLock*> locks;  // a few at most for each thread
};

LayoutLock::Queue& LayoutLock::queue() {
  static Queue* const kQueue = [] {
    pthread_atfork([] { queue().mutex.lock(); }, [] { queue().mutex.unlock(); },
                   [] {
                     queue().forget_other_threads();
                     queue().mutex.unlock();
                   });
    return new Queue;
  }();
  return *kQueue;
}

LayoutLock::LayoutLock(Storages storages, Purpose purpose)
    : storages_(std::move(storages)), purpose_(purpose) {
  Queue& all = queue();
  {
    const std::scoped_lock guard(all.mutex);
    all.locks.push_back(this);
    if (all.is_granted(this)) return;
  }
  run_long_call(/*interruptible=*/false, [&] {
    std::unique_lock guard(all.mutex);
    all.released.wait(guard, [&] { return all.is_granted(this); });
  });
}

LayoutLock::~LayoutLock() {
  Queue& all = queue();
  const std::scoped_lock guard(all.mutex);
  std::erase(all.locks, this);
  all.released.notify_all();
}

bool LayoutLock::conflicts_with(const LayoutLock& other) const {
  const bool changes = purpose_ == Purpose::kChange || other.purpose_ == Purpose::kChange;
  return changes && thread_ != other.thread_ &&
         std::ranges::find_first_of(storages_, other.storages_) != storages_.end();
}

}  // namespace trivet
