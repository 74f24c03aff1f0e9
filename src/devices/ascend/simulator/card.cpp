#include "devices/ascend/simulator/card.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <new>

namespace trivet::ascend::simulator {
namespace {

// The host gets ahead of a stream by at most twice this many tasks.
constexpr Stream::Ticket kBatch = 256;

size_t whole_pages(size_t bytes) {
  const size_t page = getpagesize();
  return (bytes + page - 1) / page * page;
}

// Signals are for the program's own threads, except for those that a thread itself causes.
void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, own);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

// Returns the fault, if there is one.
std::optional<std::string> run(const Stream::Task& task) {
  std::optional<std::string> fault;
  try {
    task.work();
  } catch (const std::exception& error) {
    fault = std::string(task.name) + ": " + error.what();
  }
  for (const Ref<Block>& block : task.blocks) --block->queued_uses;
  return fault;
}

}  // namespace

Block::Block(Card& owner, size_t size) : card(owner), bytes(size), span_(whole_pages(size)) {
  // Pages cost the host nothing until they are used, so a card may be larger than the host.
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* pages = mmap(nullptr, 2 * span_, PROT_NONE, kFlags, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  pages_ = static_cast<std::byte*>(pages);
  if (mprotect(contents(), span_, PROT_READ | PROT_WRITE) != 0) {
    munmap(pages_, 2 * span_);
    throw std::bad_alloc();
  }
}

Block::~Block() { munmap(pages_, 2 * span_); }

size_t Block::mapped_bytes(size_t offset, size_t size) const {
  auto mapping = mappings.upper_bound(offset);
  if (mapping != mappings.begin()) --mapping;
  size_t total = 0;
  for (; mapping != mappings.end() && mapping->first < offset + size; ++mapping) {
    const size_t start = std::max(mapping->first, offset);
    const size_t end = std::min(mapping->first + mapping->second.bytes, offset + size);
    if (start < end) total += end - start;
  }
  return total;
}

void Block::discard(size_t offset, size_t size) const {
  madvise(contents() + offset, size, MADV_DONTNEED);
}

Stream::Stream() : thread_([this] { serve(); }) {}

Stream::~Stream() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

Stream::Ticket Stream::enqueue(Task task) {
  if (queued_ - started_ >= kBatch) {
    wait(started_);
    start(queued_);
  }
  for (const Ref<Block>& block : task.blocks) ++block->queued_uses;
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  return ++queued_;
}

bool Stream::is_idle() {
  const std::scoped_lock lock(mutex_);
  return finished_ == queued_;
}

void Stream::start(Ticket ticket) {
  if (ticket <= started_) return;
  {
    const std::scoped_lock lock(mutex_);
    started_ = ticket;
  }
  has_work_.notify_one();
}

void Stream::wait(Ticket ticket) {
  start(ticket);
  std::unique_lock lock(mutex_);
  awaited_ = ticket;
  has_finished_.wait(lock, [&] { return finished_ >= ticket; });
}

std::optional<std::string> Stream::fault() {
  const std::scoped_lock lock(mutex_);
  return fault_;
}

void Stream::serve() {
  block_signals();
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_stopping_ || finished_ < started_; });
    if (is_stopping_) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::optional<std::string> fault = run(std::exchange(task, {}));
    lock.lock();
    if (!fault_) fault_ = std::move(fault);
    if (++finished_ == awaited_) has_finished_.notify_one();
  }
}

}  // namespace trivet::ascend::simulator
