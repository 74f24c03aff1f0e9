#pragma once

#include <utility>

namespace trivet {

// Until the end of the scope, this thread's ops take their arguments as they are.
class NoAutocast {
 public:
  NoAutocast() : before_(std::exchange(is_in_effect, true)) {}
  NoAutocast(const NoAutocast&) = delete;
  NoAutocast& operator=(const NoAutocast&) = delete;
  ~NoAutocast() { is_in_effect = before_; }

  static constinit thread_local bool is_in_effect;

 private:
  bool before_;
};

}  // namespace trivet
