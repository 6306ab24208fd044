// What a .tct file holds, as plain data.

#ifndef TERCET_RUNTIME_ARTIFACT_CONTENTS_H
#define TERCET_RUNTIME_ARTIFACT_CONTENTS_H

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tercet::artifact {

struct Dimension {
  /// Absent when dynamic.
  std::optional<int64_t> size;
  /// Dynamic input dimensions with the same non-empty name must be equal.
  std::string name;
};

/// An input or output of the program.
struct Parameter {
  std::string name;
  /// bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32 or f64.
  std::string elementType;
  std::vector<Dimension> shape;
  /// For an input: the output that may take over its buffer.
  std::optional<int64_t> donatedTo;
  /// The logical device where the program takes or leaves it.
  uint32_t device = 0;
  /// If it is sharded: into how many parts each dimension is cut, and the
  /// device of each shard, in row-major order. The host program then knows each
  /// shard as a parameter of its own.
  std::vector<int64_t> parts;
  std::vector<uint32_t> devices;

  size_t countShards() const { return parts.empty() ? 1 : devices.size(); }
};

/// The bytes of one weight. They are produced while the file is written, so
/// that only one repacked weight is in memory at a time.
struct Blob {
  uint64_t size = 0;
  std::function<void(std::span<char>)> fill;
};

/// All kernels, compiled for one target. A target may have several executables,
/// of which a device runs the first whose features it has.
struct Executable {
  std::string target;
  /// What a device must have. For `cpu`, LLVM's feature names, such as `avx2`.
  std::vector<std::string> features;
  /// For `cpu`, an ELF shared object.
  std::string code;
  /// The blob behind each constant slot; targets lay weights out differently.
  std::vector<uint32_t> constants;
  /// How each kernel was generated, for people to read. It may be empty.
  std::vector<std::string> paths;
  /// The choices that were made for each kernel, likewise.
  std::vector<std::string> configurations;
  /// Tells apart the executables of one target, if it has several.
  std::string variant;

  /// As in `cpu` or `cpu/x86-64-v3`.
  std::string getLabel() const {
    return variant.empty() ? target : target + "/" + variant;
  }
};

/// What one logical device holds and runs.
struct Placement {
  /// Slots of `Executable::constants`. Each belongs to one device.
  std::vector<uint32_t> constants;
  /// The ordinals of the kernels that it launches, for people to read.
  std::vector<uint32_t> kernels;
};

/// One place in the host program that sends a tensor, for people to read.
struct Transfer {
  uint32_t source = 0;
  uint32_t target = 0;
  /// The logical device whose copy queue executes it.
  uint32_t executor = 0;
  /// As in `f32[?, 8]`.
  std::string type;
  /// Leaving out dynamic sizes.
  uint64_t bytes = 0;
  bool isDynamic = false;
  /// The node or the source line that the tensor comes from.
  std::string origin;
  /// As in `all-reduce`, if it is one message of a collective.
  std::string collective;
};

/// One place in the host program that launches a kernel. Users know it as a
/// layer. Many sites may share a kernel.
struct Site {
  uint32_t kernel = 0;
  /// The nodes or source lines that it computes, the principal one first.
  std::vector<std::string> nodes;
};

/// One term of the work in a launch of a kernel. Both amounts are multiplied by
/// the launch's scalars at the positions `sizes`.
struct Work {
  double countTimes(std::span<const int64_t> scalars) const {
    double times = 1;
    for (uint32_t position : sizes)
      if (position < scalars.size())
        times *= static_cast<double>(scalars[position]);
    return times;
  }

  uint32_t kernel = 0;
  double flops = 0;
  /// The least that must be read and written.
  double bytes = 0;
  std::vector<uint32_t> sizes;
};

struct Contents {
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  /// An ELF shared object for baseline x86-64; see runtime/abi/HostAbi.h.
  std::string hostProgram;
  /// By ordinal, for people to read.
  std::vector<std::string> kernelNames;
  std::vector<Executable> executables;
  std::vector<Blob> blobs;
  /// By logical device. With none, there is one that holds everything.
  std::vector<Placement> placements;
  std::vector<Transfer> transfers;
  /// Reading a file that has none gives one for each kernel.
  std::vector<Site> sites;
  std::vector<Work> work;

  size_t countDevices() const {
    return placements.empty() ? 1 : placements.size();
  }
};

} // namespace tercet::artifact

#endif // TERCET_RUNTIME_ARTIFACT_CONTENTS_H
