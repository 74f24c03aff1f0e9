#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <utility>

namespace trivet {

// An object with an intrusive count, which a host language may wrap in one object of its own.
//
// The wrapper owns one reference. While any other reference exists the object keeps its wrapper
// alive in return, so the wrapper's identity and attributes last as long as the object does.
class RefCounted {
 public:
  struct WrapperHooks {
    void (*retain)(void* wrapper);
    void (*release)(void* wrapper);
  };
  static void set_wrapper_hooks(WrapperHooks hooks) { wrapper_hooks_ = hooks; }

  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void retain() {
    if (count_.fetch_add(1, std::memory_order_relaxed) == 1 && wrapper_ != nullptr) {
      wrapper_hooks_.retain(wrapper_);
    }
  }
  void release() {
    void* wrapper = wrapper_;
    const uint32_t before = count_.fetch_sub(1, std::memory_order_acq_rel);
    if (before == 1) {
      destroy();
    } else if (before == 2 && wrapper != nullptr) {
      wrapper_hooks_.release(wrapper);
    }
  }
  uint32_t use_count() const { return count_.load(std::memory_order_acquire); }

  void* wrapper() const { return wrapper_; }
  // The wrapper must hold its reference already, and must detach before it drops it.
  void attach_wrapper(void* wrapper) {
    wrapper_ = wrapper;
    if (use_count() > 1) wrapper_hooks_.retain(wrapper);
  }
  void detach_wrapper() { wrapper_ = nullptr; }

 protected:
  virtual ~RefCounted() = default;
  virtual void destroy() noexcept { delete this; }

 private:
  template <class T>
  friend class Ref;

  static WrapperHooks wrapper_hooks_;
  void* wrapper_ = nullptr;
  std::atomic<uint32_t> count_ = 0;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <std::derived_from<T> Derived>
  Ref(Ref<Derived> other) : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  template <class... Args>
  static Ref make(Args&&... args) {
    Ref ref;
    ref.object_ = new T(std::forward<Args>(args)...);
    ref.object_->count_.store(1, std::memory_order_relaxed);  // spares an atomic increment
    return ref;
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref& other) const = default;
  T* leak() { return std::exchange(object_, nullptr); }

 private:
  T* object_ = nullptr;
};

}  // namespace trivet
