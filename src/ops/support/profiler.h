#pragma once

#include <limits>
#include <optional>

#include "tensor/profile_log.h"

namespace trivet {

// Records what all threads do from its construction to `stop`. Any number may run at once.
class Profile {
 public:
  explicit Profile(ProfileOptions options,
                   int64_t most_events = std::numeric_limits<int64_t>::max());
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  void set_options(ProfileOptions options);
  // Runs the recorded calls and waits for the timed ones, so that `stop` finds them all.
  static void finish_work();
  ProfileRecords stop();

 private:
  std::optional<ProfileWindow> window_;
};

// The beginning of a range that the program names; `log_end` ends it.
EventId begin_range(std::string name, std::string details = {});

}  // namespace trivet
