#include "runtime/artifact/Reader.h"

#include "runtime/abi/HostAbi.h"
#include "runtime/artifact/Layout.h"
#include "runtime/artifact/Metadata_generated.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AvailableMemory.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <unistd.h>

namespace tercet::artifact {

static absl::Status damaged(std::string_view how) {
  return absl::DataLossError(
      absl::StrCat("the artifact is ", how, "; copy or compile it again"));
}

static absl::Status tooNew(std::string_view what, uint64_t needed,
                           uint64_t known) {
  return absl::FailedPreconditionError(
      absl::StrCat("the artifact has a newer ", what, " (version ", needed,
                   ") than this runtime knows (up to ", known,
                   "); upgrade Tercet or compile the model again"));
}

static absl::StatusOr<Header> readHeader(const os::FileDescriptor &file,
                                         size_t size) {
  Header header{};
  if (TEMP_FAILURE_RETRY(pread(file.get(), &header, sizeof(header), 0)) < 0)
    return absl::ErrnoToStatus(errno, "cannot read the artifact");
  if (std::memcmp(&header, kMagic.data(), std::min(size, kMagic.size())) != 0)
    return absl::DataLossError("not a Tercet artifact, or a corrupt one; "
                               "`tercet compile` makes one from a model");
  if (size < sizeof(Header) + sizeof(Checksum))
    return damaged(absl::StrCat("truncated: it has ", size, " bytes"));
  if (header.version > kFormatVersion)
    return tooNew("format", header.version, kFormatVersion);
  if (header.fileSize != size)
    return damaged(absl::StrCat(
        header.fileSize > size ? "truncated or corrupt" : "corrupt",
        ": it has ", size, " bytes, expected ", header.fileSize));
  if (header.version == 0 ||
      header.metadataSize >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      getWeightsOffset(header) + sizeof(Checksum) > size)
    return damaged("corrupt: its header is not valid");
  return header;
}

/// Reads through a small buffer. Hashing the mapping would make every weight
/// resident, also those that no call touches.
static absl::StatusOr<Checksum> hashFile(const os::FileDescriptor &file,
                                         size_t begin, size_t end) {
  std::vector<char> buffer(size_t{128} << 10);
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  for (size_t offset = begin; offset < end;) {
    ssize_t count = TEMP_FAILURE_RETRY(
        pread(file.get(), buffer.data(), std::min(buffer.size(), end - offset),
              static_cast<off_t>(offset)));
    if (count < 0)
      return absl::ErrnoToStatus(errno, "cannot read the artifact");
    if (count == 0)
      return damaged("truncated");
    XXH3_64bits_update(&hash, buffer.data(), count);
    offset += count;
  }
  return XXH3_64bits_digest(&hash);
}

static absl::Status compare(absl::StatusOr<Checksum> actual,
                            Checksum expected) {
  ABSL_RETURN_IF_ERROR(actual.status());
  return *actual == expected ? absl::OkStatus()
                             : damaged("corrupt: its checksum does not match");
}

/// A copy is hashed itself, since the file may have changed as it was read.
static absl::Status verifyChecksum(const os::FileDescriptor &file,
                                   std::span<const char> bytes,
                                   Loading loading) {
  size_t end = bytes.size() - sizeof(Checksum);
  Checksum expected = 0;
  std::memcpy(&expected, bytes.data() + end, sizeof(expected));
  return compare(loading == Loading::Copy ? XXH3_64bits(bytes.data(), end)
                                          : hashFile(file, 0, end),
                 expected);
}

/// Null unless the metadata is well formed.
static const schema::Metadata *findMetadata(const Header &header,
                                            std::span<const char> bytes) {
  const char *encoded = bytes.data() + sizeof(Header);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(encoded),
                                 header.metadataSize);
  return schema::VerifyMetadataBuffer(verifier) ? schema::GetMetadata(encoded)
                                                : nullptr;
}

/// None if the file has none.
static std::vector<Checksum> readPartChecksums(const Header &header,
                                               std::span<const char> bytes) {
  const schema::Metadata *metadata = findMetadata(header, bytes);
  if (!metadata || !metadata->has_part_checksums())
    return {};
  size_t count = size_t{1} + metadata->blobs()->size();
  size_t fromEnd = (count + 1) * sizeof(Checksum);
  if (fromEnd > bytes.size())
    return {};
  std::vector<Checksum> parts(count);
  std::memcpy(parts.data(), bytes.last(fromEnd).data(),
              count * sizeof(Checksum));
  return parts;
}

absl::Status MappedArtifact::checkWeight(size_t index) const {
  if (!source || weights[index].empty())
    return absl::OkStatus();
  size_t begin = weights[index].data() - file.getBytes().data();
  return compare(hashFile(*source, begin, begin + weights[index].size()),
                 checksums[index]);
}

static std::string decode(const flatbuffers::Vector<uint8_t> &bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}
static std::string decode(const flatbuffers::String &text) {
  return text.str();
}
static Dimension decode(const schema::Dimension &dimension) {
  return {dimension.size(), dimension.name()->str()};
}
static Placement decode(const schema::Placement &placement) {
  return {{placement.constants()->begin(), placement.constants()->end()},
          {placement.kernels()->begin(), placement.kernels()->end()}};
}
static Transfer decode(const schema::Transfer &transfer) {
  return {
      transfer.source(),        transfer.target(),
      transfer.executor(),      transfer.type()->str(),
      transfer.bytes(),         transfer.is_dynamic(),
      transfer.origin()->str(), flatbuffers::GetString(transfer.collective())};
}
static Work decode(const schema::Work &term) {
  return {term.kernel(),
          term.flops(),
          term.bytes(),
          {term.sizes()->begin(), term.sizes()->end()}};
}
static Site decode(const schema::Site &site);
static Parameter decode(const schema::Parameter &parameter);
static Executable decode(const schema::Executable &executable);

template <typename T>
static auto decode(const flatbuffers::Vector<flatbuffers::Offset<T>> &items) {
  std::vector<decltype(decode(*items[0]))> decoded;
  decoded.reserve(items.size());
  for (const T *item : items)
    decoded.push_back(decode(*item));
  return decoded;
}

static Site decode(const schema::Site &site) {
  return {site.kernel(), decode(*site.nodes())};
}

static Parameter decode(const schema::Parameter &parameter) {
  Parameter decoded{
      decode(*parameter.name()), decode(*parameter.element_type()),
      decode(*parameter.shape()), parameter.donated_to(), parameter.device()};
  if (!parameter.parts() || !parameter.devices())
    return decoded;
  // The verifier checks the alignment of a vector's length, but not of these.
  decoded.parts.resize(parameter.parts()->size());
  std::copy_n(parameter.parts()->Data(), decoded.parts.size() * sizeof(int64_t),
              reinterpret_cast<uint8_t *>(decoded.parts.data()));
  decoded.devices.assign(parameter.devices()->begin(),
                         parameter.devices()->end());
  return decoded;
}

static Executable decode(const schema::Executable &executable) {
  auto decodeAny = [](const auto *field) {
    return field ? decode(*field) : decltype(decode(*field))();
  };
  return {decode(*executable.target()),
          decode(*executable.features()),
          decode(*executable.code()),
          {executable.constants()->begin(), executable.constants()->end()},
          decodeAny(executable.paths()),
          decodeAny(executable.configurations()),
          decodeAny(executable.variant())};
}

static bool areIndicesInRange(const MappedArtifact &artifact) {
  const Contents &contents = artifact.contents;
  for (const Executable &executable : contents.executables)
    for (uint32_t blob : executable.constants)
      if (blob >= artifact.weights.size())
        return false;
  return std::ranges::all_of(contents.inputs, [&](const Parameter &input) {
    return !input.donatedTo ||
           static_cast<uint64_t>(*input.donatedTo) < contents.outputs.size();
  });
}

static bool isShardingValid(const Parameter &parameter, size_t devices) {
  if (parameter.parts.empty())
    return parameter.devices.empty();
  int64_t shards = 1;
  for (int64_t parts : parameter.parts)
    if (parts < 1 || parts > abi::kMaxDevices ||
        (shards *= parts) > abi::kMaxDevices)
      return false;
  return parameter.parts.size() == parameter.shape.size() &&
         std::ssize(parameter.devices) == shards &&
         std::ranges::max(parameter.devices) < devices;
}

static bool areShardingsValid(const Contents &contents) {
  auto isValid = [&](const Parameter &parameter) {
    return isShardingValid(parameter, contents.countDevices());
  };
  return std::ranges::all_of(contents.outputs, isValid) &&
         std::ranges::all_of(contents.inputs, [&](const Parameter &input) {
           return isValid(input) &&
                  (!input.donatedTo ||
                   contents.outputs[*input.donatedTo].parts == input.parts);
         });
}

static bool arePlacementsInRange(const Contents &contents) {
  auto areBelow = [](const auto &items, size_t limit, auto... projection) {
    return std::ranges::all_of(
        items, [&](uint32_t index) { return index < limit; }, projection...);
  };
  for (const Placement &placement : contents.placements) {
    for (const Executable &executable : contents.executables)
      if (!areBelow(placement.constants, executable.constants.size()))
        return false;
    if (!areBelow(placement.kernels, contents.kernelNames.size()))
      return false;
  }
  size_t count = contents.countDevices();
  return count <= abi::kMaxDevices &&
         areBelow(contents.inputs, count, &Parameter::device) &&
         areBelow(contents.outputs, count, &Parameter::device) &&
         areBelow(contents.transfers, count, &Transfer::source) &&
         areBelow(contents.transfers, count, &Transfer::target);
}

static absl::Status parseSites(const schema::Metadata &metadata,
                               Contents &contents) {
  if (metadata.sites())
    contents.sites = decode(*metadata.sites());
  if (metadata.work())
    contents.work = decode(*metadata.work());
  if (contents.sites.empty())
    for (uint32_t kernel = 0; kernel < contents.kernelNames.size(); ++kernel)
      contents.sites.push_back({kernel, {}});
  for (const Site &site : contents.sites)
    if (site.kernel >= contents.kernelNames.size())
      return damaged("corrupt: it refers to a kernel that it lacks");
  return absl::OkStatus();
}

static absl::Status parse(const Header &header, MappedArtifact &artifact) {
  std::span<const char> bytes = artifact.file.getBytes();
  const schema::Metadata *found = findMetadata(header, bytes);
  if (!found)
    return damaged("corrupt: its metadata is not valid");
  const schema::Metadata &metadata = *found;
  if (metadata.host_table_version() > abi::kHostTableVersion)
    return tooNew("host interface", metadata.host_table_version(),
                  abi::kHostTableVersion);

  artifact.formatVersion = header.version;
  artifact.contents = {.inputs = decode(*metadata.inputs()),
                       .outputs = decode(*metadata.outputs()),
                       .hostProgram = decode(*metadata.host_program()),
                       .kernelNames = decode(*metadata.kernel_names()),
                       .executables = decode(*metadata.executables())};
  if (metadata.placements())
    artifact.contents.placements = decode(*metadata.placements());
  if (metadata.transfers())
    artifact.contents.transfers = decode(*metadata.transfers());
  ABSL_RETURN_IF_ERROR(parseSites(metadata, artifact.contents));
  if (!arePlacementsInRange(artifact.contents))
    return damaged("corrupt: its logical devices are not valid");
  std::span<const char> weights = bytes.first(bytes.size() - sizeof(Checksum))
                                      .subspan(getWeightsOffset(header));
  for (const schema::Blob *blob : *metadata.blobs()) {
    // The verifier checks the alignment of a vector's length, but not of this.
    if (reinterpret_cast<uintptr_t>(blob) % alignof(schema::Blob) != 0)
      return damaged("corrupt: its metadata is not valid");
    if (blob->offset() % kBlobAlignment != 0 ||
        blob->offset() > weights.size() ||
        blob->size() > weights.size() - blob->offset())
      return damaged("corrupt: a weight lies outside it");
    artifact.weights.push_back(weights.subspan(blob->offset(), blob->size()));
  }
  if (!areIndicesInRange(artifact))
    return damaged("corrupt: it refers to a weight or an output that it lacks");
  if (!areShardingsValid(artifact.contents))
    return damaged("corrupt: its shards are not valid");
  return absl::OkStatus();
}

absl::StatusOr<MappedArtifact> read(const std::string &path, Loading loading) {
  MappedArtifact artifact;
  ABSL_ASSIGN_OR_RETURN(os::FileDescriptor file, os::openForReading(path));
  ABSL_ASSIGN_OR_RETURN(
      artifact.file,
      os::Mapping::mapFile(file, path, os::Mapping::Access::ReadOnly));
  size_t size = artifact.file.getBytes().size();
  std::string subject = quote(path) + ": ";
  ABSL_ASSIGN_OR_RETURN(Header header, readHeader(file, size),
                        _.SetPrepend() << subject);
  if (loading == Loading::Copy) {
    if (uint64_t available = os::getAvailableMemory(); size > available)
      return absl::ResourceExhaustedError(absl::StrCat(
          subject, "it takes ", size, " bytes, and only ", available,
          " are available; map it instead, with --mmap, Python's mmap=True or "
          "tercetProgramMap"));
    ABSL_ASSIGN_OR_RETURN(artifact.file,
                          os::Mapping::copyFile(file, path, size));
  }
  std::span<const char> bytes = artifact.file.getBytes();
  std::vector<Checksum> parts;
  if (loading == Loading::MapShare)
    parts = readPartChecksums(header, bytes);
  ABSL_RETURN_IF_ERROR(
      parts.empty()
          ? verifyChecksum(file, bytes, loading)
          : compare(hashFile(file, 0, getWeightsOffset(header)), parts.front()))
          .SetPrepend()
      << subject;
  ABSL_RETURN_IF_ERROR(parse(header, artifact)).SetPrepend() << subject;
  if (!parts.empty()) {
    artifact.source = std::make_unique<os::FileDescriptor>(std::move(file));
    artifact.checksums.assign(parts.begin() + 1, parts.end());
  }
  return artifact;
}

} // namespace tercet::artifact
