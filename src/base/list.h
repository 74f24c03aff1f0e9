#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>

namespace trivet {

// A read-only view of consecutive items, for parameters. Unlike std::span it takes a braced list,
// which lives until the end of the call: never keep a List, or capture one in a gradient.
template <class T>
class List {
 public:
  List() = default;
  template <std::same_as<T> Item>  // so that `{0, 1}` is never read as a pointer and a size
  List(const Item* data, size_t size) : data_(data), size_(size) {}
  List(std::initializer_list<T> items) : List(items.begin(), items.size()) {}
  template <class Container>
    requires requires(const Container& items) {
      { items.data() } -> std::same_as<const T*>;
    }
  List(const Container& items) : List(items.data(), items.size()) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](size_t i) const { return data_[i]; }
  const T& front() const { return data_[0]; }
  const T& back() const { return data_[size_ - 1]; }

  List first(size_t count) const { return List(data_, count); }
  List last(size_t count) const { return List(end() - count, count); }
  List drop_first(size_t count) const { return last(size_ - count); }
  List drop_last(size_t count) const { return first(size_ - count); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace trivet
