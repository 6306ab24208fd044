#include "backends/hopper/sim/machine/Warp.h"

#include "backends/hopper/sim/machine/Cluster.h"

#include <algorithm>

namespace tercet::sim {

Warp::Warp(Block &block, int index)
    : block(block), cluster(block.cluster), launch(cluster.launch),
      kernel(launch.kernel), index(index),
      live(truncate(kAllLanes, std::min<int>(kLanes, getVolume(launch.block) -
                                                         index * kLanes))),
      wgmmas(kernel), registers(launch.countRegisters()),
      local(size_t{kLanes} * kernel.localBytes, -1), paths{{0, live}} {
  rows.reserve(kernel.initialValues.size());
  for (uint64_t value : kernel.initialValues)
    rows.emplace_back().fill(value);
  for (const auto &[slot, read] : kernel.specialRegisters)
    forLanes(live, [&](int lane) { rows[slot][lane] = read(*this, lane); });
}

void Warp::add(Path path) {
  if (path.lanes == 0)
    return;
  for (Path &other : paths)
    if (other.next == path.next && !other.wait && !path.wait) {
      other.lanes |= path.lanes;
      other.isGathering = false;
      return;
    }
  paths.push_back(std::move(path));
}

bool Warp::chooseCurrent() {
  for (size_t i = paths.size(); i-- > 0;)
    if (paths[i].wait && paths[i].wait->isOver()) {
      Path woken{paths[i].next, paths[i].lanes};
      paths.erase(paths.begin() + static_cast<ptrdiff_t>(i));
      add(woken);
    }
  auto chosen = std::ranges::min_element(paths, {}, [](const Path &path) {
    return std::pair(path.wait || path.isGathering, path.next);
  });
  if (chosen == paths.end() || chosen->wait || chosen->isGathering)
    return false;
  current = std::move(*chosen);
  paths.erase(chosen);
  return true;
}

void Warp::step() {
  running = &kernel.code[current.next];
  Mask active = current.lanes;
  if (running->guard)
    active = test(*running->guard, active);
  if (running->members && active != 0) {
    Mask needed = 0;
    forLanes(active, [&](int lane) {
      auto members = static_cast<Mask>(rows[*running->members][lane]);
      if (!(members & only(lane)))
        failHazard("the thread is not in its own member mask, ", hex(members));
      needed |= members & live;
    });
    current.isGathering = needed & ~current.lanes;
    if (current.isGathering)
      return;
    if (needed & ~active)
      failHazard("divergence: the guard is false in lanes ",
                 hex(needed & ~active), ", which must take part");
  }
  ++current.next;
  ++launch.counters.instructions;
  if (active == 0)
    return;
  if (!running->wgmmaRegisters.empty())
    wgmmas.touch(*running);
  running->action(*this, active);
}

bool Warp::advance(int count) {
  int left = count;
  try {
    while (left > 0 && chooseCurrent()) {
      do
        step();
      while (--left > 0 && paths.empty() && current.lanes != 0 &&
             !current.isGathering);
      add(std::exchange(current, {}));
    }
  } catch (Fault &fault) {
    Mask lanes = current.lanes != 0 ? current.lanes : 1;
    if (running->guard && test(*running->guard, lanes) != 0)
      lanes = test(*running->guard, lanes);
    fault.message = absl::StrCat(
        describePlace(*running, fault.lane < 0 ? getFirst(lanes) : fault.lane),
        ": ", fault.message);
    throw;
  }
  return left < count;
}

Mask Warp::test(Predicate predicate, Mask lanes) {
  const Row &row = rows[predicate.slot];
  Mask set = 0;
  for (int lane = 0; lane < kLanes; ++lane)
    set |= static_cast<Mask>(row[lane] & 1) << lane;
  return lanes & (predicate.isNegated ? ~set : set);
}

uint64_t Warp::getUniform(Slot slot, int bits, Mask lanes) {
  uint64_t value = truncate(rows[slot][getFirst(lanes)], bits);
  forLanes(lanes, [&](int lane) {
    if (truncate(rows[slot][lane], bits) != value)
      failHazard("divergence: ", kernel.slotNames[slot],
                 " must be the same in every thread of the warp");
  });
  return value;
}

void Warp::jump(Mask lanes, uint32_t target) {
  if (lanes == current.lanes) {
    current.next = target;
    return;
  }
  current.lanes &= ~lanes;
  add({target, lanes});
}

void Warp::wait(Mask lanes, Wait reason) {
  if (reason.isOver())
    return;
  current.lanes &= ~lanes;
  add({current.next, lanes, std::move(reason)});
}

void Warp::exit(Mask lanes) {
  live &= ~lanes;
  current.lanes &= ~lanes;
  for (Path &path : paths)
    path.isGathering = false;
  for (int lane = 0; lane < Ordering::kWholeWarp; ++lane)
    if (Agent agent = ordering.agents[lane]; agent && (lanes >> lane & 1))
      block.exited.raise(agent, ordering.now);
  ++launch.progress;
  block.noteExit(*this);
}

void Warp::poll(Mask lanes, uint64_t address) {
  std::tuple now(getLine(), address, launch.progress);
  if (std::exchange(lastPoll, now) == now)
    wait(
        lanes,
        {[this, before = launch.progress] { return launch.progress != before; },
         [=] { return "a change at " + hex(address); }, /*isPoll=*/true});
}

void Warp::stopPolling() {
  for (Path &path : paths)
    if (path.wait && path.wait->isPoll) {
      path.wait->isOver = [] { return true; };
    }
}

Access Warp::access(int lane, Use use) {
  Agent &agent = ordering.agents[lane];
  if (agent == 0)
    agent = cluster.addAgent(describeThread(lane));
  return access(lane, use, agent, ordering.now);
}

Access Warp::access(int lane, Use use, Agent agent, Time time) {
  return {{time, getLine(), agent, use},
          ordering.known,
          ordering.agents[lane],
          ordering.agents[Ordering::kWholeWarp]};
}

std::string Warp::describeThread(int lane) const {
  return absl::StrCat(lane == Ordering::kWholeWarp ? "warp " : "thread ",
                      lane == Ordering::kWholeWarp ? index
                                                   : index * kLanes + lane,
                      " of ", block.name);
}

std::string Warp::describePlace(const Instruction &instruction,
                                int lane) const {
  return absl::StrCat(kernel.name, ", PTX line ", instruction.line, " (",
                      instruction.opcode, "), ", describeThread(lane));
}

std::vector<std::tuple<const Instruction *, int, std::string>>
Warp::listWaits() const {
  std::vector<std::tuple<const Instruction *, int, std::string>> waits;
  for (const Path &path : paths)
    waits.emplace_back(
        &kernel.code[path.next - path.wait.has_value()], getFirst(path.lanes),
        path.wait ? path.wait->describe() : "lanes that have diverged");
  return waits;
}

} // namespace tercet::sim
