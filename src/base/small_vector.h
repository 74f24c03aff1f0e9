#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

namespace trivet {

// A vector that keeps its first N elements inline, so that a small op allocates no shapes.
template <class T, uint32_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the buffer
  explicit SmallVector(size_t count) { resize(count); }
  SmallVector(size_t count, const T& value) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) { append(items.begin(), items.end()); }
  template <class Iterator>
    requires(!std::is_integral_v<Iterator>)
  SmallVector(Iterator first, Iterator last) {
    append(first, last);
  }
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      copy_from(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }
  // The arguments must not refer to an element: growing would move it. push_back allows that.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    reserve(size_ + 1);
    T* item = new (end()) T(std::forward<Args>(args)...);
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  void pop_back() { data_[--size_].~T(); }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace_back(*first);
  }
  void insert(const T* position, T item) {
    const size_t at = position - data_;
    push_back(std::move(item));
    for (size_t i = size_ - 1; i > at; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase(const T* position) {
    for (size_t i = position - data_; i + 1 < size_; ++i) data_[i] = std::move(data_[i + 1]);
    pop_back();
  }
  template <class... Fill>
  void resize(size_t count, const Fill&... fill) {
    reserve(count);
    while (size_ > count) pop_back();
    for (; size_ < count; ++size_) new (end()) T(fill...);
  }
  void clear() {
    while (size_ > 0) pop_back();
  }

 private:
  T* buffer() { return reinterpret_cast<T*>(buffer_); }

  [[gnu::noinline]] void grow(size_t count) {
    const size_t capacity = count > 2 * size_t{capacity_} ? count : 2 * size_t{capacity_};
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T)));
    const uint32_t size = size_;
    for (uint32_t i = 0; i < size; ++i) new (larger + i) T(std::move(data_[i]));
    release();
    data_ = larger;
    size_ = size;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void release() {
    clear();
    if (data_ != buffer()) ::operator delete(data_);
    data_ = buffer();
    capacity_ = N;
  }
  void copy_from(const SmallVector& other) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (other.size_ <= N) {  // a copy of fixed size compiles to a few moves
        std::memcpy(static_cast<void*>(data_), other.data_, sizeof buffer_);
        size_ = other.size_;
        return;
      }
    }
    append(other.begin(), other.end());
  }
  void take(SmallVector& other) {
    if (other.data_ != other.buffer()) {
      data_ = std::exchange(other.data_, other.buffer());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
      return;
    }
    if constexpr (std::is_trivially_copyable_v<T>) {
      copy_from(other);
    } else {
      for (T& item : other) emplace_back(std::move(item));
    }
    other.clear();
  }

  T* data_ = buffer();
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) std::byte buffer_[N * sizeof(T)];
};

}  // namespace trivet
