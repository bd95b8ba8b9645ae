#include "tests/emulation/simt.h"

#include <boost/context/fiber.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <vector>

#include "tests/emulation/emulation.h"

// Null unless AddressSanitizer is linked, which has to be told of each change of stack.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, size_t* size);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace lrgpu::emulation {
namespace {

constexpr int kWarp = 32, kMostThreads = 1024;

struct Stack {
  const void* bottom = nullptr;
  std::size_t size = 0;
};

// Boost.Context switches without the system call that swapcontext makes.
void switch_to(boost::context::fiber& target, Stack stack, Stack* came_from) {
  void* saved = nullptr;
  const bool sanitized = __sanitizer_start_switch_fiber != nullptr;
  if (sanitized) __sanitizer_start_switch_fiber(&saved, stack.bottom, stack.size);
  target = std::move(target).resume();
  if (sanitized) __sanitizer_finish_switch_fiber(saved, &came_from->bottom, &came_from->size);
}

enum class State { ready, at_shuffle, at_barrier, done };

// Runs the current grid's thread again and again; it never ends.
class Fiber {
 public:
  State state = State::done;

  void resume(const std::function<void()>& body) {
    if (!self_) start();
    body_ = &body;
    Stack own;
    switch_to(self_, stack_, &own);
  }

  void yield(State why) {
    state = why;
    switch_to(scheduler_, scheduler_stack_, &scheduler_stack_);
  }

 private:
  struct KnownStack {
    Stack* stack;
    boost::context::stack_context allocate() const {
      // An odd size spreads the stacks' tops over the cache's sets.
      constexpr std::size_t kBytes = (128 << 10) + 320;
      auto* bottom = static_cast<char*>(std::malloc(kBytes));
      *stack = {bottom, kBytes};
      boost::context::stack_context context;
      context.size = kBytes;
      context.sp = bottom + kBytes;
      return context;
    }
    void deallocate(boost::context::stack_context& /*context*/) const {}
  };

  void start() {
    self_ =
        boost::context::fiber(std::allocator_arg, KnownStack{&stack_},
                              [this](boost::context::fiber&& scheduler) -> boost::context::fiber {
                                if (__sanitizer_finish_switch_fiber != nullptr) {
                                  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack_.bottom,
                                                                  &scheduler_stack_.size);
                                }
                                scheduler_ = std::move(scheduler);
                                while (true) {
                                  (*body_)();
                                  yield(State::done);
                                }
                              });
  }

  boost::context::fiber self_, scheduler_;
  Stack stack_, scheduler_stack_;
  const std::function<void()>* body_ = nullptr;
};

// Never destroyed: that would unwind the stacks.
Fiber* const fibers = new Fiber[kMostThreads];
// A lane may write its next value before the others have read its last, hence two sets.
std::array<std::array<std::uint64_t, kWarp>, 2> offered;
int shuffle_round = 0;
unsigned* shared_words = nullptr;

// Runs a warp to its next barrier, or to its end.
State run_warp(int first, const std::function<void()>& thread) {
  const std::span lanes(fibers + first, kWarp);
  while (true) {
    int shuffling = 0, waiting = 0;
    thread_index.x = first;
    for (Fiber& lane : lanes) {
      if (lane.state != State::done) lane.resume(thread);
      shuffling += lane.state == State::at_shuffle ? 1 : 0;
      waiting += lane.state == State::at_barrier ? 1 : 0;
      ++thread_index.x;
    }
    if (shuffling == 0) return waiting > 0 ? State::at_barrier : State::done;
    require(shuffling == kWarp, "only some lanes of a warp reached a shuffle");
    shuffle_round ^= 1;
  }
}

}  // namespace

void run_grid(int blocks, int threads, int shared_bytes, const std::function<void()>& thread) {
  std::vector<unsigned> shared(shared_bytes / sizeof(unsigned));
  shared_words = shared.data();
  grid_size.x = blocks;
  for (block_index.x = 0; block_index.x < grid_size.x; ++block_index.x) {
    std::ranges::fill(shared, 0xdeadbeef);
    for (int t = 0; t < threads; ++t) fibers[t].state = State::ready;
    // Warps run as far apart as barriers allow, and take turns at going first, so that a missing
    // barrier shows.
    for (bool waiting = true; waiting;) {
      waiting = false;
      for (int n = 0; n < threads; n += kWarp) {
        const int first = block_index.x % 2 == 0 ? n : threads - kWarp - n;
        waiting |= run_warp(first, thread) == State::at_barrier;
      }
    }
  }
}

void block_barrier() { fibers[thread_index.x].yield(State::at_barrier); }

std::uint64_t shuffle_bits(std::uint64_t bits, unsigned source_lane) {
  auto& values = offered[shuffle_round];
  values[thread_index.x % kWarp] = bits;
  fibers[thread_index.x].yield(State::at_shuffle);
  return values[source_lane];
}

unsigned* dynamic_shared() { return shared_words; }

}  // namespace lrgpu::emulation
