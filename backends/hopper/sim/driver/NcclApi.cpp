// NCCL's sends and receives. Between two ranks, the n-th send meets the n-th
// receive. Each holds its stream until the other's stream has come to it, and
// those of one group wait together. So ranks that disagree on the order are in
// a deadlock, or get each other's bytes.
//
// To a rank of another process, a send leaves a file, and does not wait.

#include "backends/hopper/sim/Nccl.h"
#include "backends/hopper/sim/driver/Driver.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

using namespace tercet::sim;
namespace fs = std::filesystem;

namespace {

constexpr char kFolder[] = "/dev/shm";

/// One side of a message.
struct Side {
  char *locate(Driver &driver) const {
    return driver.memory.locate(address, size, uint64_t{1} << device);
  }

  uint64_t address = 0, size = 0;
  int device = 0;
  /// Where its stream comes to it. It has no stream until its group ends.
  Marker arrival;
};

struct Message {
  Side send, receive;
  bool isDone = false;
};

/// The communicators of one name that are in this process.
struct Clique {
  std::string name;
  int size = 0;
  std::set<int> ranks;
  /// Those of which one side is known, by source, target and number.
  std::map<std::tuple<int, int, uint64_t>, std::shared_ptr<Message>> open;
};

struct Communicator {
  std::shared_ptr<Clique> clique;
  int rank, device;
  /// How many it has had, by peer and by whether it sends.
  std::map<std::pair<int, bool>, uint64_t> counts;
  bool isAborted = false;
};

struct Operation {
  Side &getOwn() const { return sends ? message->send : message->receive; }

  std::shared_ptr<Communicator> communicator;
  bool sends;
  std::shared_ptr<Message> message;
  /// Empty unless the peer is in another process.
  std::string file;
};
using Operations = std::vector<Operation>;

struct Library {
  Registry<ncclComm_t, std::shared_ptr<Communicator>> communicators{
      "communicator", CUDA_ERROR_INVALID_VALUE};
  std::map<std::string, std::weak_ptr<Clique>> cliques;
};

Library &getLibrary() {
  static auto *library = new Library;
  return *library;
}

thread_local int groupDepth = 0;
thread_local std::map<CUstream, Operations> grouped;

ncclResult_t enter(absl::FunctionRef<void(Driver &)> body) {
  CUresult result = call(body);
  return result == CUDA_SUCCESS               ? ncclSuccess
         : result == CUDA_ERROR_INVALID_VALUE ? ncclInvalidArgument
                                              : ncclInvalidUsage;
}

void requireSameSize(uint64_t sent, uint64_t received) {
  if (sent != received)
    fail(CUDA_ERROR_LAUNCH_FAILED, "NCCL sends ", sent,
         " bytes to a receive of ", received);
}

void arrive(Driver &driver, const Operation &operation) {
  if (!operation.sends || operation.file.empty() ||
      operation.communicator->isAborted)
    return;
  const Side &own = operation.getOwn();
  std::string draft = operation.file + ".draft";
  std::ofstream file(draft, std::ios::binary);
  file.write(own.locate(driver), static_cast<std::streamsize>(own.size));
  file.close();
  if (!file || std::rename(draft.c_str(), operation.file.c_str()) != 0)
    fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot write ", draft);
}

Readiness poll(const Operation &operation) {
  std::error_code ignored;
  if (operation.communicator->isAborted)
    return Readiness::Ready;
  if (!operation.file.empty())
    return operation.sends || fs::exists(operation.file, ignored)
               ? Readiness::Ready
               : Readiness::AwaitsProcess;
  const Side &other =
      operation.sends ? operation.message->receive : operation.message->send;
  return other.arrival.stream ? other.arrival.approach() : Readiness::Stuck;
}

void complete(Driver &driver, const Operation &operation) {
  auto &[send, receive, isDone] = *operation.message;
  if (operation.communicator->isAborted || std::exchange(isDone, true))
    return;
  if (operation.file.empty()) {
    requireSameSize(send.size, receive.size);
    std::memmove(receive.locate(driver), send.locate(driver), send.size);
  } else if (!operation.sends) {
    std::error_code ignored;
    requireSameSize(fs::file_size(operation.file, ignored), receive.size);
    std::ifstream(operation.file, std::ios::binary)
        .read(receive.locate(driver),
              static_cast<std::streamsize>(receive.size));
    fs::remove(operation.file, ignored);
  }
}

void enqueueGroup(Driver &driver) {
  for (auto &[stream, own] : std::exchange(grouped, {})) {
    auto all = std::make_shared<const Operations>(std::move(own));
    auto forAll = [&driver, all](auto action) {
      return [&driver, all, action] {
        for (const Operation &operation : *all)
          action(driver, operation);
      };
    };
    Marker arrival = driver.enqueue(stream, {forAll(arrive)});
    for (const Operation &operation : *all)
      operation.getOwn().arrival = arrival;
    driver.enqueue(stream, {.run = forAll(complete), .poll = [all] {
                              Readiness worst = Readiness::Ready;
                              for (const Operation &operation : *all)
                                worst = std::max(worst, poll(operation));
                              return worst;
                            }});
  }
}

ncclResult_t post(bool sends, const void *address, size_t count,
                  ncclDataType_t type, int peer, ncclComm_t handle,
                  CUstream stream) {
  return enter([&](Driver &driver) {
    std::shared_ptr<Communicator> own = getLibrary().communicators.get(handle);
    Clique &clique = *own->clique;
    requireValue(type == ncclUint8 && count > 0,
                 "only runs of bytes are modelled");
    requireValue(peer >= 0 && peer < clique.size, "there is no rank ", peer);
    requireValue(driver.contexts.get(driver.getStream(stream).context).device ==
                     own->device,
                 "the stream is of another device");

    std::tuple key(sends ? own->rank : peer, sends ? peer : own->rank,
                   own->counts[{peer, sends}]++);
    Operation operation{own, sends, std::make_shared<Message>()};
    if (!clique.ranks.contains(peer))
      operation.file = absl::StrCat(kFolder, "/", clique.name, "-", get<0>(key),
                                    "-", get<1>(key), "-", get<2>(key));
    else if (auto first = clique.open.extract(key))
      operation.message = first.mapped();
    else
      clique.open[key] = operation.message;
    operation.getOwn() = {reinterpret_cast<uint64_t>(address), count,
                          own->device};
    grouped[stream].push_back(std::move(operation));
    if (groupDepth == 0)
      enqueueGroup(driver);
  });
}

} // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  return enter([&](Driver &) {
    std::random_device random;
    deref(id) = {};
    absl::StrCat("tercet-nccl-", random(), ".", random())
        .copy(id->internal, sizeof(id->internal) - 1);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id,
                              int rank) {
  return enter([&](Driver &driver) {
    std::string name(id.internal, strnlen(id.internal, sizeof(id.internal)));
    requireValue(name.starts_with("tercet-nccl-") &&
                     name.find('/') == std::string::npos,
                 "the id is not from ncclGetUniqueId");
    requireValue(comm && rank >= 0 && rank < ranks, "there is no rank ", rank);
    auto &[communicators, cliques] = getLibrary();
    std::erase_if(cliques,
                  [](const auto &each) { return each.second.expired(); });
    std::shared_ptr<Clique> clique = cliques[name].lock();
    if (!clique)
      cliques[name] = clique = std::make_shared<Clique>(name, ranks);
    else if (groupDepth == 0)
      fail(CUDA_ERROR_NOT_PERMITTED,
           "the ranks of one process must join in one group");
    int device = driver.getCurrent().device;
    for (const auto &[handle, other] : communicators.objects)
      if (other->clique == clique && other->device == device)
        fail(CUDA_ERROR_NOT_PERMITTED, "two ranks are on one GPU");
    requireValue(clique->size == ranks && clique->ranks.insert(rank).second,
                 "the ranks disagree on their numbers");
    *comm =
        communicators.add(std::make_shared<Communicator>(clique, rank, device));
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return enter([&](Driver &) {
    Communicator &own = *getLibrary().communicators.get(comm);
    own.isAborted = true;
    own.clique->open.clear();
    std::string prefix = absl::StrCat(own.clique->name, "-", own.rank, "-");
    std::error_code ignored;
    for (const fs::directory_entry &entry :
         fs::directory_iterator(kFolder, ignored))
      if (entry.path().filename().string().starts_with(prefix))
        fs::remove(entry.path(), ignored);
    getLibrary().communicators.remove(comm);
  });
}

ncclResult_t ncclGroupStart() {
  ++groupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return enter([](Driver &driver) {
    if (groupDepth == 0)
      fail(CUDA_ERROR_NOT_PERMITTED, "no group has been started");
    if (--groupDepth == 0)
      enqueueGroup(driver);
  });
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type,
                      int peer, ncclComm_t comm, CUstream stream) {
  return post(/*sends=*/true, from, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, CUstream stream) {
  return post(/*sends=*/false, to, count, type, peer, comm, stream);
}

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclSuccess           ? "no error"
         : result == ncclInvalidArgument ? "invalid argument"
                                         : "invalid usage";
}

const char *ncclGetLastError(ncclComm_t) {
  return getLastFault().message.c_str();
}
