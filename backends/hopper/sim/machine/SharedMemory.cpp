#include "backends/hopper/sim/machine/SharedMemory.h"

#include "backends/hopper/sim/machine/Limits.h"

#include <cstring>

namespace tercet::sim {

constexpr size_t kSpareLinks = 1 << 18;

static bool replacesValue(Use use) {
  return use == Use::Write || use == Use::CopyWrite || use == Use::BulkWrite ||
         use == Use::MbarrierInit;
}

static bool isStrong(Use use) {
  return use == Use::StrongRead || use == Use::StrongWrite;
}

static bool isAsyncRead(Use use) {
  return use == Use::BulkRead || use == Use::WgmmaRead;
}

static bool isAsyncWrite(Use use) {
  return use == Use::CopyWrite || use == Use::BulkWrite;
}

static std::string describeByte(uint32_t address) {
  return absl::StrCat("byte ", address - kReservedShared, " of shared memory");
}

SharedMemory::SharedMemory(uint32_t size,
                           const std::vector<std::string> &agentNames)
    : bytes(size), histories(size), links(1), linkLimit(kSpareLinks),
      agentNames(agentNames) {}

char *SharedMemory::locate(uint64_t address, uint64_t size) {
  uint64_t offset = address - kReservedShared;
  if (offset > bytes.size() || size > bytes.size() - offset)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size,
         " bytes at offset ", static_cast<int64_t>(offset),
         " of shared memory, which has ", bytes.size());
  return bytes.data() + offset;
}

void SharedMemory::record(const Access &access, uint32_t address, uint32_t size,
                          const void *value) {
  char *first = locate(address, size);
  bool isChange = !value || std::memcmp(first, value, size) != 0;
  if (links.size() > linkLimit)
    dropUnusedLinks();
  History before, after;
  for (uint32_t i = 0; i < size; ++i) {
    History &history = histories[address - kReservedShared + i];
    if (i == 0 || history != before) {
      before = history;
      after = replacesValue(access.event.use)
                  ? afterWrite(access, history, isChange, address + i)
                  : afterOther(access, history, address + i);
    }
    history = after;
  }
}

SharedMemory::History SharedMemory::afterWrite(const Access &access,
                                               History history, bool isChange,
                                               uint32_t address) {
  for (uint32_t link = history.since; link != 0; link = links[link].next) {
    const Event &earlier = links[link].event;
    if (!access.follows(earlier))
      failRace(access, earlier, address);
    if (access.event.use == Use::BulkWrite && !isAsyncRead(earlier.use))
      checkFenced(access, earlier, address);
  }
  if (isChange || history.write.use != Use::Write)
    checkVisible(access, history.write, address);
  return {access.event};
}

SharedMemory::History SharedMemory::afterOther(const Access &access,
                                               History history,
                                               uint32_t address) {
  const Event &event = access.event;
  if (history.write.use == Use::None && event.use != Use::StrongWrite)
    failHazard("uninitialised read: nothing has written ",
               describeByte(address));
  if (history.write.use == Use::MbarrierInit)
    failHazard(describeByte(address), " is part of an mbarrier");
  checkVisible(access, history.write, address);
  if (history.write.use == Use::None)
    history.write.use = Use::StrongWrite;

  auto add = [&](Link link) {
    links.push_back(link);
    return static_cast<uint32_t>(links.size() - 1);
  };
  if (uint32_t left = links[history.since].unchecked;
      left > 0 && event.use == Use::Read)
    return {history.write, add({event, history.since, left - 1})};

  uint32_t kept = 0, length = 1;
  bool hasStrongWrite = event.use == Use::StrongWrite;
  for (uint32_t link = history.since; link != 0; link = links[link].next) {
    Event earlier = links[link].event;
    hasStrongWrite |= earlier.use == Use::StrongWrite;
    if (!isStrong(earlier.use) || !isStrong(event.use)) {
      if (earlier.use == Use::StrongWrite)
        checkVisible(access, earlier, address);
      else if (event.use == Use::StrongWrite && !access.follows(earlier))
        failRace(access, earlier, address);
    }
    // Whatever comes after the new event then comes after this one too.
    bool isImplied = earlier.use == event.use &&
                     (earlier.agent == event.agent ? earlier.time <= event.time
                                                   : access.follows(earlier));
    if (!isImplied) {
      kept = add({earlier, kept});
      ++length;
    }
  }
  return {history.write, add({event, kept, hasStrongWrite ? 0 : length})};
}

void SharedMemory::checkVisible(const Access &access, const Event &write,
                                uint32_t address) {
  if (!access.follows(write))
    failRace(access, write, address);
  Use use = access.event.use;
  if ((isAsyncRead(use) || use == Use::BulkWrite) &&
      (write.use == Use::Write || write.use == Use::StrongWrite))
    checkFenced(access, write, address);
}

void SharedMemory::checkFenced(const Access &access, const Event &earlier,
                               uint32_t address) const {
  if (earlier.time > access.known.fenced.get(earlier.agent))
    failHazard("missing proxy fence: no fence.proxy.async lies between ",
               describe(earlier), " and this use of ", describeByte(address));
}

void SharedMemory::failRace(const Access &access, const Event &earlier,
                            uint32_t address) {
  Use use = access.event.use;
  bool wasRead = earlier.use == Use::Read || isAsyncRead(earlier.use);
  std::string_view kind =
      wasRead && (isAsyncWrite(use) || isAsyncRead(earlier.use))
          ? "stage reused too early"
      : isAsyncWrite(earlier.use) ? "missing wait"
                                  : "race";
  failHazard(kind, ": nothing orders this use of ", describeByte(address),
             " after ", describe(earlier));
}

std::string SharedMemory::describe(const Event &event) const {
  bool isWrite = replacesValue(event.use) || event.use == Use::StrongWrite;
  return absl::StrCat("the ", isWrite ? "write" : "read", " at line ",
                      event.line, " by ", agentNames[event.agent]);
}

void SharedMemory::checkMbarrier(const Access &access, uint32_t address) {
  locate(address, sizeof(uint64_t));
  for (uint32_t i = 0; i < sizeof(uint64_t); ++i)
    if (histories[address - kReservedShared + i].write.use != Use::MbarrierInit)
      failHazard("no mbarrier has been initialised at ", describeByte(address));
  checkVisible(access, histories[address - kReservedShared].write, address);
}

void SharedMemory::forget(uint32_t address, uint32_t size) {
  std::fill_n(&histories[address - kReservedShared], size, History());
}

void SharedMemory::dropUnusedLinks() {
  std::vector<Link> kept(1);
  std::vector<uint32_t> moved(links.size());
  for (History &history : histories) {
    uint32_t &first = moved[history.since];
    if (first == 0)
      for (uint32_t link = history.since; link != 0; link = links[link].next) {
        kept.push_back({links[link].event, first});
        first = static_cast<uint32_t>(kept.size() - 1);
      }
    history.since = first;
  }
  links = std::move(kept);
  linkLimit = 2 * links.size() + kSpareLinks;
}

} // namespace tercet::sim
