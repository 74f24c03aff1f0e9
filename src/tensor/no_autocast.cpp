#include "tensor/no_autocast.h"

namespace trivet {

constinit thread_local bool NoAutocast::is_in_effect = false;

}  // namespace trivet
