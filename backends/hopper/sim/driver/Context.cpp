#include "backends/hopper/sim/driver/Context.h"

#include <algorithm>

namespace tercet::sim {

Context::Context(int device)
    : device(device), peers(uint64_t{1} << device),
      failure(std::make_shared<std::optional<Fault>>()),
      defaultStream(std::make_shared<Stream>(failure, /*isBlocking=*/true)),
      streams{defaultStream} {}

std::shared_ptr<Stream> Context::addStream(bool isBlocking) {
  std::erase_if(streams, [](const std::shared_ptr<Stream> &stream) {
    return stream.use_count() == 1 && stream->mark().isReached();
  });
  return streams.emplace_back(std::make_shared<Stream>(failure, isBlocking));
}

void Context::enqueue(Stream &stream, Stream::Work work) {
  checkHealth();
  for (const std::shared_ptr<Stream> &other : streams)
    if (other.get() != &stream && other->isBlocking && stream.isBlocking &&
        (other == defaultStream || &stream == defaultStream.get()))
      work.after.push_back(other->mark());
  stream.add(std::move(work));
}

void Context::finishWork() {
  std::ranges::sort(streams, std::greater(), &Stream::lastAddition);
  for (const std::shared_ptr<Stream> &stream : streams)
    stream->mark().reach();
}

void Context::checkHealth() const {
  if (*failure)
    throw **failure;
}

} // namespace tercet::sim
