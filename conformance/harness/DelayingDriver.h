#ifndef TERCET_CONFORMANCE_HARNESS_DELAYINGDRIVER_H
#define TERCET_CONFORMANCE_HARNESS_DELAYINGDRIVER_H

#include "runtime/device/DeviceList.h"

#include <cstdint>

namespace tercet::conformance {

/// Opens another driver's devices, whose kernels and copies then start late by
/// seeded amounts. Some devices are much slower than others, so that work which
/// nothing orders does happen in the wrong order.
class DelayingDriver final : public Driver {
public:
  DelayingDriver(const Driver &inner, uint64_t seed)
      : inner(inner), seed(seed) {}

  std::string_view getName() const override { return inner.getName(); }
  std::string_view getTarget() const override { return inner.getTarget(); }
  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    return inner.listDevices();
  }
  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &options) const override;

private:
  const Driver &inner;
  uint64_t seed;
};

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_HARNESS_DELAYINGDRIVER_H
