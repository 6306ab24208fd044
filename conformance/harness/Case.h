// A test as data. docs/testing.md gives its form on disk.

#ifndef TERCET_CONFORMANCE_HARNESS_CASE_H
#define TERCET_CONFORMANCE_HARNESS_CASE_H

#include "compiler/Options.h"
#include "runtime/tensor/Tensor.h"

#include <filesystem>
#include <optional>

namespace tercet::conformance {

/// A tensor that owns its bytes.
struct Data {
  static absl::StatusOr<Data> copy(const Tensor &tensor);
  /// Borrows `bytes`, or as many at `address`.
  Tensor lend(void *address = nullptr) const;

  const ElementType *type = nullptr;
  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

struct Input {
  Data data;
  /// Its address is this far past a multiple of 64.
  int64_t misalignment = 0;
  /// An earlier input with the same value, whose memory it shares.
  std::optional<int64_t> alias;
};

struct Call {
  std::vector<Input> inputs;
  int threads = 1;
  /// With neither of these, only the reference says what is right.
  std::vector<Data> outputs;
  /// A part of the message with which the call must fail.
  std::optional<std::string> error;
};

struct Case {
  static absl::StatusOr<Case> read(const std::filesystem::path &directory);
  absl::Status write(const std::filesystem::path &directory) const;

  std::string about;
  /// The name and the contents of the model's file.
  std::string programName = "program.mlir";
  std::string program;
  /// The targets are those of the devices that it runs on.
  CompileOptions options = {.verifiesEachPass = true};
  /// A part of the message with which compiling must fail.
  std::optional<std::string> error;
  std::vector<Call> calls;
  /// For a program of several logical devices: seeds which kinds of device are
  /// mixed, and the delays in their queues.
  int64_t schedule = 0;
  /// Why it fails on a device, by the name of the device's driver.
  std::map<std::string, std::string> exclusions;
};

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_HARNESS_CASE_H
