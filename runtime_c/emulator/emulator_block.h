// Runs the threads of one block.
//
// A thread runs until it ends or has to wait, and a warp gets as far ahead of the others as its
// barriers let it, so that a missing one shows. A fiber runs one thread after another; only when a
// thread waits is another fiber needed.
#pragma once

#include <cstdint>
#include <cstdio>

#include "emulator_fiber.h"

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : x(nx), y(ny), z(nz) {}
};

inline dim3 threadIdx, blockIdx, blockDim, gridDim;
inline constexpr int warpSize = 32;

namespace cuda_emulator {

// Memory and shuffles that CUDA leaves undefined read as this: large as an integer or a float.
inline constexpr uint64_t poison = 0x7b7b7b7b7b7b7b7b;
inline constexpr unsigned max_block_threads = 1024;

// A kernel with its arguments.
struct Task {
  void (*call)(void (*kernel)(), void** arguments);
  void (*kernel)();
  void** arguments;
};

class Block {
 public:
  // Sets up the blocks of one launch, of the shape `blockDim`.
  void prepare(Task task, bool reversed) {
    task_ = task;
    reversed_ = reversed;
    count_ = 0;
    for (unsigned z = 0; z < blockDim.z; ++z) {
      for (unsigned y = 0; y < blockDim.y; ++y) {
        for (unsigned x = 0; x < blockDim.x; ++x) indices_[count_++] = dim3(x, y, z);
      }
    }
  }

  // Runs block `blockIdx`. If it cannot finish, says why and returns false.
  bool run() {
    started_ = ended_ = ready_count_ = resting_count_ = at_barrier_ = 0;
    fault_ = nullptr;
    for (unsigned first = 0; first < count_; first += 32) {
      warps_[first / 32] = {count_ - first >= 32 ? ~0u : (1u << (count_ - first)) - 1, 0};
    }
    while (ended_ < count_ && !fault_) {
      if (ready_count_ > 0) {
        enter(ready_[--ready_count_]);
        fiber_ = waits_[current_].fiber;
        fiber_->resume();
      } else if (started_ < count_) {
        start_more_threads();
      } else if (resting_count_ > 0) {
        while (resting_count_ > 0) ready_[ready_count_++] = resting_[--resting_count_];
      } else {
        fault_ = "its threads wait for each other at different barriers or shuffles";
      }
    }
    if (!fault_) return true;
    std::fprintf(stderr, "CUDA emulator: block (%u, %u, %u) cannot finish: %s\n", blockIdx.x,
                 blockIdx.y, blockIdx.z, fault_);
    return false;
  }

  int lane() const { return int(current_ % 32); }

  // Waits until no other thread can run.
  void give_way() {
    waits_[current_].fiber = fiber_;
    resting_[resting_count_++] = current_;
    fiber_->suspend();
  }

  // Waits for every thread that has not ended. They must all come from the same source line.
  void meet_block(int line) {
    if (at_barrier_++ > 0 && line != barrier_line_) {
      fault_ = "its threads wait at different calls of __syncthreads";
    }
    barrier_line_ = line;
    waits_[current_].fiber = fiber_;
    release_block();
    fiber_->suspend();
  }

  // Waits for the lanes of `mask` that have not ended, and returns what lane `source` offered.
  uint64_t meet_warp(uint32_t mask, uint64_t offered, int source) {
    if (!(mask >> lane() & 1)) fault_ = "a thread is not in the mask that it gives";
    Wait& wait = waits_[current_] = {fiber_, mask, source, offered, poison};
    warps_[current_ / 32].waiting |= 1u << lane();
    release_lanes(current_ / 32, mask);
    fiber_->suspend();
    return wait.received;
  }

 private:
  struct Wait {
    Fiber* fiber;
    uint32_t mask;
    int source;
    uint64_t offered, received;
  };

  struct Warp {
    uint32_t alive, waiting;  // one bit for each lane
  };

  // Which of `count` threads or lanes runs at `turn`.
  unsigned in_order(unsigned turn, unsigned count) const {
    return reversed_ ? count - 1 - turn : turn;
  }

  void enter(unsigned thread) {
    current_ = thread;
    threadIdx = indices_[thread];
  }

  void start_more_threads() {
    fiber_ = idle_count_ > 0 ? idle_[--idle_count_] : Fiber::create(work);
    if (fiber_) return fiber_->resume();
    fault_ = "there is no memory for another thread's stack";
  }

  static void work();

  void run_threads() {
    while (started_ < count_ && ready_count_ == 0) {
      enter(in_order(started_++, count_));
      task_.call(task_.kernel, task_.arguments);
      end_thread();
    }
    idle_[idle_count_++] = fiber_;
    fiber_->suspend();
  }

  // As on a GPU, nobody waits for a thread that has ended.
  void end_thread() {
    ++ended_;
    Warp& warp = warps_[current_ / 32];
    warp.alive &= ~(1u << lane());
    for (unsigned other = 0; other < 32 && warp.waiting; ++other) {
      if (warp.waiting >> other & 1) {
        release_lanes(current_ / 32, waits_[current_ / 32 * 32 + other].mask);
      }
    }
    if (at_barrier_ > 0) release_block();
  }

  void release_block() {
    if (at_barrier_ + ended_ < count_) return;
    at_barrier_ = 0;
    for (unsigned turn = count_; turn-- > 0;) {
      const unsigned thread = in_order(turn, count_);
      if (warps_[thread / 32].alive >> thread % 32 & 1) ready_[ready_count_++] = thread;
    }
  }

  void release_lanes(unsigned warp, uint32_t mask) {
    const uint32_t members = mask & warps_[warp].alive;
    if (members & ~warps_[warp].waiting) return;
    Wait* lanes = waits_ + 32 * warp;
    for (unsigned member = 0; member < 32; ++member) {
      if ((members >> member & 1) && lanes[member].mask != mask) return;
    }
    warps_[warp].waiting &= ~members;
    for (unsigned turn = 32; turn-- > 0;) {
      const unsigned member = in_order(turn, 32);
      if (!(members >> member & 1)) continue;
      Wait& wait = lanes[member];
      if (members >> wait.source & 1) wait.received = lanes[wait.source].offered;
      ready_[ready_count_++] = 32 * warp + member;
    }
  }

  Task task_;
  bool reversed_;
  const char* fault_;
  unsigned count_, started_, ended_, current_, at_barrier_;
  int barrier_line_;
  dim3 indices_[max_block_threads];
  Wait waits_[max_block_threads];
  Warp warps_[max_block_threads / 32];
  unsigned ready_[max_block_threads], ready_count_;  // a stack: the last one runs next
  unsigned resting_[max_block_threads], resting_count_;
  Fiber *fiber_, *idle_[max_block_threads];
  unsigned idle_count_;
};

inline Block block{};

inline void Block::work() {
  block.fiber_->begin();
  while (true) block.run_threads();
}

}  // namespace cuda_emulator
