#include "runtime/artifact/Writer.h"

#include "runtime/abi/HostAbi.h"
#include "runtime/artifact/Layout.h"
#include "runtime/artifact/Metadata_generated.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <cstdlib>
#include <memory>

namespace tercet::artifact {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

static auto encodeBytes(FlatBufferBuilder &builder, std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const uint8_t *>(bytes.data()),
                              bytes.size());
}

static auto encodeParameters(FlatBufferBuilder &builder,
                             const std::vector<Parameter> &parameters) {
  std::vector<Offset<schema::Parameter>> encoded;
  for (const Parameter &parameter : parameters) {
    std::vector<Offset<schema::Dimension>> shape;
    for (const Dimension &dimension : parameter.shape)
      shape.push_back(schema::CreateDimension(
          builder, dimension.size, builder.CreateString(dimension.name)));
    auto name = builder.CreateString(parameter.name);
    auto type = builder.CreateString(parameter.elementType);
    auto parts = builder.CreateVector(parameter.parts);
    auto devices = builder.CreateVector(parameter.devices);
    encoded.push_back(schema::CreateParameter(
        builder, name, type, builder.CreateVector(shape), parameter.donatedTo,
        parameter.device, parts, devices));
  }
  return builder.CreateVector(encoded);
}

static auto encodePlacements(FlatBufferBuilder &builder,
                             const std::vector<Placement> &placements) {
  std::vector<Offset<schema::Placement>> encoded;
  for (const Placement &placement : placements) {
    auto constants = builder.CreateVector(placement.constants);
    encoded.push_back(schema::CreatePlacement(
        builder, constants, builder.CreateVector(placement.kernels)));
  }
  return builder.CreateVector(encoded);
}

static auto encodeTransfers(FlatBufferBuilder &builder,
                            const std::vector<Transfer> &transfers) {
  std::vector<Offset<schema::Transfer>> encoded;
  for (const Transfer &transfer : transfers) {
    auto type = builder.CreateSharedString(transfer.type);
    auto collective = builder.CreateSharedString(transfer.collective);
    encoded.push_back(schema::CreateTransfer(
        builder, transfer.source, transfer.target, transfer.executor, type,
        transfer.bytes, transfer.isDynamic,
        builder.CreateSharedString(transfer.origin), collective));
  }
  return builder.CreateVector(encoded);
}

static auto encodeSites(FlatBufferBuilder &builder,
                        const std::vector<Site> &sites) {
  std::vector<Offset<schema::Site>> encoded;
  encoded.reserve(sites.size());
  for (const Site &site : sites)
    encoded.push_back(schema::CreateSite(
        builder, site.kernel, builder.CreateVectorOfStrings(site.nodes)));
  return builder.CreateVector(encoded);
}

static auto encodeWork(FlatBufferBuilder &builder,
                       const std::vector<Work> &terms) {
  std::vector<Offset<schema::Work>> encoded;
  encoded.reserve(terms.size());
  for (const Work &term : terms)
    encoded.push_back(schema::CreateWork(builder, term.kernel, term.flops,
                                         term.bytes,
                                         builder.CreateVector(term.sizes)));
  return builder.CreateVector(encoded);
}

/// Each part is built in a statement of its own: the order in which arguments
/// are evaluated must not decide the bytes.
static flatbuffers::DetachedBuffer
encodeMetadata(const Contents &contents,
               const std::vector<schema::Blob> &blobs) {
  FlatBufferBuilder builder;
  std::vector<Offset<schema::Executable>> encoded;
  for (const Executable &executable : contents.executables) {
    auto target = builder.CreateString(executable.target);
    auto features = builder.CreateVectorOfStrings(executable.features);
    auto code = encodeBytes(builder, executable.code);
    auto constants = builder.CreateVector(executable.constants);
    auto paths = builder.CreateVectorOfStrings(executable.paths);
    auto configurations =
        builder.CreateVectorOfStrings(executable.configurations);
    encoded.push_back(schema::CreateExecutable(
        builder, target, features, code, constants, paths, configurations,
        builder.CreateString(executable.variant)));
  }
  auto executables = builder.CreateVector(encoded);
  auto inputs = encodeParameters(builder, contents.inputs);
  auto outputs = encodeParameters(builder, contents.outputs);
  auto hostProgram = encodeBytes(builder, contents.hostProgram);
  auto kernelNames = builder.CreateVectorOfStrings(contents.kernelNames);
  auto placements = encodePlacements(builder, contents.placements);
  auto transfers = encodeTransfers(builder, contents.transfers);
  auto sites = encodeSites(builder, contents.sites);
  auto work = encodeWork(builder, contents.work);
  builder.Finish(schema::CreateMetadata(
      builder, abi::kHostTableVersion, inputs, outputs, hostProgram,
      kernelNames, executables, builder.CreateVectorOfStructs(blobs),
      placements, transfers, sites, work, contents.countDevices() > 1));
  return builder.Release();
}

absl::Status write(const Contents &contents, const std::string &path) {
  std::vector<schema::Blob> blobs;
  uint64_t weightBytes = 0;
  for (const Blob &blob : contents.blobs) {
    blobs.emplace_back(weightBytes, blob.size);
    weightBytes += alignBlob(blob.size);
  }
  flatbuffers::DetachedBuffer metadata = encodeMetadata(contents, blobs);
  Header header{kMagic, kFormatVersion, 0, metadata.size()};
  std::vector<Checksum> parts(contents.countDevices() > 1 ? 1 + blobs.size()
                                                          : 0);
  header.fileSize = getWeightsOffset(header) + weightBytes +
                    (parts.size() + 1) * sizeof(Checksum);

  ABSL_ASSIGN_OR_RETURN(os::AtomicFile file, os::AtomicFile::create(path));
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  uint64_t offset = 0;
  auto append = [&](const void *data, uint64_t size) {
    XXH3_64bits_update(&hash, data, size);
    offset += size;
    return file.append({static_cast<const char *>(data), size});
  };
  auto appendAndPad = [&](const void *data, uint64_t size) -> absl::Status {
    static constexpr char kZeros[kBlobAlignment] = {};
    ABSL_RETURN_IF_ERROR(append(data, size));
    return append(kZeros, alignBlob(offset) - offset);
  };

  ABSL_RETURN_IF_ERROR(append(&header, sizeof(header)));
  ABSL_RETURN_IF_ERROR(appendAndPad(metadata.data(), metadata.size()));
  if (!parts.empty())
    parts.front() = XXH3_64bits_digest(&hash);
  for (size_t i = 0; i < blobs.size(); ++i) {
    const Blob &blob = contents.blobs[i];
    if (blob.size == 0)
      continue;
    std::unique_ptr<char, decltype(&std::free)> bytes(
        static_cast<char *>(std::calloc(blob.size, 1)), std::free);
    if (!bytes)
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", blob.size, " bytes for a weight"));
    blob.fill({bytes.get(), blob.size});
    ABSL_RETURN_IF_ERROR(appendAndPad(bytes.get(), blob.size));
    if (!parts.empty())
      parts[1 + i] = XXH3_64bits(bytes.get(), blob.size);
  }
  if (!parts.empty())
    ABSL_RETURN_IF_ERROR(append(parts.data(), parts.size() * sizeof(Checksum)));
  Checksum checksum = XXH3_64bits_digest(&hash);
  ABSL_RETURN_IF_ERROR(append(&checksum, sizeof(checksum)));
  return file.commit();
}

} // namespace tercet::artifact
