// Sending and taking the messages of Messages.fbs.

#ifndef TERCET_RUNTIME_RANKS_MESSAGES_H
#define TERCET_RUNTIME_RANKS_MESSAGES_H

#include "runtime/ranks/Job.h"
#include "runtime/ranks/Messages_generated.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tercet::ranks {

template <typename Message>
void send(Job &job, int to, Tag tag, const Message &message) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Message::TableType::Pack(builder, &message));
  std::span<const uint8_t> bytes(builder.GetBufferPointer(), builder.GetSize());
  job.send(to, tag, {bytes.begin(), bytes.end()});
}

/// The one that has come.
template <typename Message>
Message take(Job &job, int from) {
  Bytes bytes = job.take(from);
  Message message;
  flatbuffers::GetRoot<typename Message::TableType>(bytes.data())
      ->UnPackTo(&message);
  return message;
}

inline std::unique_ptr<message::StatusT> pack(const absl::Status &status) {
  auto packed = std::make_unique<message::StatusT>();
  packed->code = status.raw_code();
  packed->text = status.message();
  return packed;
}

inline absl::Status unpack(const message::StatusT &status) {
  return {static_cast<absl::StatusCode>(status.code), status.text};
}

inline absl::Status reportExit(int rank) {
  return absl::UnavailableError(absl::StrCat("rank ", rank, " has exited"));
}

} // namespace tercet::ranks

#endif // TERCET_RUNTIME_RANKS_MESSAGES_H
