#include "base/ref.h"

namespace trivet {

RefCounted::WrapperHooks RefCounted::wrapper_hooks_{};

}  // namespace trivet
