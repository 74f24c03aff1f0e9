// Takes the back end's place in a build without OpenCL's headers, to say why there is no device.

#include "kernel/device.h"

trivet::Backend* trivet::trivet_open_backend() {
  fail(ErrorKind::kRuntime,
       "the device 'opencl' is not available: Trivet was built without OpenCL's headers. Install "
       "them (Debian's opencl-c-headers), and then install Trivet again");
}
