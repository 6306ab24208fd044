// The compiler makes no false claim, so this makes a true one false: it
// launches a kernel by hand, on an output that the runtime would never give it.

#include "backends/drivers/Drivers.h"
#include "runtime/Binding.h"
#include "runtime/testing/Expect.h"

#include "absl/status/status_macros.h"

namespace tercet {
namespace {

absl::Status negate(const std::string &artifact, float *input, float *output) {
  ABSL_ASSIGN_OR_RETURN(auto program, Program::load(artifact));
  ABSL_ASSIGN_OR_RETURN(auto devices, findDevices("cpu", getDrivers()));
  ABSL_ASSIGN_OR_RETURN(auto binding,
                        Binding::get(*program, 0, devices.front(), {}));
  ABSL_ASSIGN_OR_RETURN(auto queue, binding->device->createQueue());
  void *buffers[] = {input, output};
  return queue->launch(*binding->kernels, {.buffers = buffers, .scalars = {}});
}

TEST(AlignmentCheck, FiresOnAFalseClaim) {
  std::string artifact = testing::TempDir() + "negate.tct";
  std::string compile =
      "cli/bin/tercet compile conformance/mlir/programs/negate.mlir "
      "--check-alignment -o '" +
      artifact + "'";
  ASSERT_EQ(std::system(compile.c_str()), 0);
  alignas(64) float input[65] = {0, 5};
  alignas(64) float output[66] = {};
  EXPECT_ERROR(negate(artifact, input + 1, output + 2),
               "stated to be aligned to 64 bytes is off by 8");
  EXPECT_EQ(output[2], 0);
  ASSERT_OK(negate(artifact, input + 1, output));
  EXPECT_EQ(output[0], -5);
}

} // namespace
} // namespace tercet
