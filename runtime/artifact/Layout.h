// A .tct file is a Header, the FlatBuffer of Metadata.fbs, the weights, and the
// Checksum of every byte before it. Numbers are little-endian.
//
// A program of several devices also has checksums of its parts, just before the
// last one, so that a rank need not read the weights of the others: one of all
// before the weights, and then one of each weight, or 0 if that is empty.

#ifndef TERCET_RUNTIME_ARTIFACT_LAYOUT_H
#define TERCET_RUNTIME_ARTIFACT_LAYOUT_H

#include <array>
#include <cstdint>

namespace tercet::artifact {

/// Raised whenever an older runtime would misread what is written.
inline constexpr uint64_t kFormatVersion = 1;

inline constexpr std::array<char, 8> kMagic{'\x89', 'T',  'C',    'T',
                                            '\r',   '\n', '\x1a', '\n'};

/// `magic` and `version` keep their places in every version.
struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t fileSize;
  uint64_t metadataSize;
};

/// XXH3, 64 bits, with no seed.
using Checksum = uint64_t;

inline constexpr uint64_t kBlobAlignment = 64;

constexpr uint64_t alignBlob(uint64_t offset) {
  return (offset + kBlobAlignment - 1) / kBlobAlignment * kBlobAlignment;
}

constexpr uint64_t getWeightsOffset(const Header &header) {
  return alignBlob(sizeof(Header) + header.metadataSize);
}

} // namespace tercet::artifact

#endif // TERCET_RUNTIME_ARTIFACT_LAYOUT_H
