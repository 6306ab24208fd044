// FlatBuffers of the object API, to and from bytes that the compiler itself
// made.

#ifndef TERCET_COMPILER_CODEGEN_GPU_FLATBUFFERS_H
#define TERCET_COMPILER_CODEGEN_GPU_FLATBUFFERS_H

#include <flatbuffers/flatbuffers.h>
#include <memory>
#include <string>

namespace tercet::gpu {

template <typename Native>
std::string serialize(const Native &object) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Native::TableType::Pack(builder, &object));
  return {builder.GetBufferPointer(),
          builder.GetBufferPointer() + builder.GetSize()};
}

template <typename Native>
std::unique_ptr<Native> deserialize(const std::string &bytes) {
  return std::unique_ptr<Native>(
      flatbuffers::GetRoot<typename Native::TableType>(bytes.data())->UnPack());
}

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_FLATBUFFERS_H
