#include "devices/cpu/gemm/weight_cache.h"

#include <pthread.h>

#include <atomic>
#include <map>
#include <mutex>

namespace trivet::cpu::gemm {
namespace {

constexpr int64_t kMostBytes = int64_t{1} << 30;
constexpr size_t kMostFormsOfAStorage = 64;
// Two uses between updates are common in training, as in a discriminator's real and fake batches.
constexpr int kUsesBeforeCopying = 2;

std::atomic<int64_t> bytes_held = 0;

struct Form {
  int uses = 0;
  CachedForm copy;
};

struct Forms final : RefCounted {
  uint64_t write_count = 0;
  std::map<std::vector<int64_t>, Form> by_key;
};

// Guards every storage's forms. It is never held while a copy is made or freed.
std::mutex mutex;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

// Calls `visit` with the storage's current form of that key, if there is room for one.
void with_form(Storage& storage, const std::vector<int64_t>& key, FunctionRef<void(Form&)> visit) {
  decltype(Forms::by_key) stale;
  const std::scoped_lock lock(mutex);
  if (!storage.derived) storage.derived = Ref<Forms>::make();
  auto& forms = static_cast<Forms&>(*storage.derived);
  if (std::exchange(forms.write_count, storage.write_count()) != storage.write_count() ||
      storage.is_exposed()) {
    stale.swap(forms.by_key);
  }
  if (forms.by_key.size() < kMostFormsOfAStorage || forms.by_key.contains(key)) {
    visit(forms.by_key[key]);
  }
}

CachedForm allocate_copy(int64_t bytes) {
  // Claimed first, so that two threads cannot both take the last room.
  for (int64_t held = bytes_held; true;) {
    if (held + bytes > kMostBytes) return nullptr;
    if (bytes_held.compare_exchange_weak(held, held + bytes)) break;
  }
  try {
    return {new Scratch<std::byte>(bytes), [bytes](const Scratch<std::byte>* dead) {
              delete dead;
              bytes_held -= bytes;
            }};
  } catch (const Error&) {
    bytes_held -= bytes;
    return nullptr;  // out of memory, which the product itself may not be
  }
}

}  // namespace

CachedForm cached_form(Storage& storage, const std::vector<int64_t>& key, int64_t bytes,
                       FunctionRef<void(std::byte*)> fill) {
  Form found;
  with_form(storage, key, [&](Form& form) {
    found = form;
    if (form.uses < kUsesBeforeCopying) ++form.uses;
  });
  if (found.copy || found.uses < kUsesBeforeCopying) return found.copy;

  const uint64_t write_count = storage.write_count();
  CachedForm copy = allocate_copy(bytes);
  if (!copy) return nullptr;
  fill(copy->data());
  with_form(storage, key, [&](Form& form) {
    if (storage.write_count() == write_count && !form.copy) form.copy = copy;
  });
  return copy;
}

int64_t cached_bytes() { return bytes_held; }

}  // namespace trivet::cpu::gemm
