#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace trivet::crash {

struct Hex {
  uint64_t value;
};

// Writes to standard error from a signal handler. A line is one `write`, so that the lines of two
// dying processes stay whole.
class Writer {
 public:
  Writer& operator<<(std::string_view text) {
    for (const char letter : text) {
      line_[size_++] = letter;
      if (letter == '\n' || size_ == line_.size()) flush();
    }
    return *this;
  }
  Writer& operator<<(int64_t number) { return digits(number, 10); }
  Writer& operator<<(Hex number) { return (*this << "0x").digits(number.value, 16); }

 private:
  template <class Integer>
  Writer& digits(Integer number, int base) {
    std::array<char, 24> text{};
    const char* end = std::to_chars(text.begin(), text.end(), number, base).ptr;
    return *this << std::string_view(text.data(), end);
  }

  void flush() {
    const size_t size = size_;
    size_ = 0;
    for (size_t done = 0; done < size;) {
      const ssize_t written = write(STDERR_FILENO, line_.data() + done, size - done);
      if (written <= 0 && errno != EINTR) return;
      if (written > 0) done += written;
    }
  }

  std::array<char, 1024> line_{};
  size_t size_ = 0;
};

}  // namespace trivet::crash
