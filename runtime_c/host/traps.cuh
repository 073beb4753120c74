// Traps, and how a kernel reports the first of them without making the host wait.

// piece: Trap
struct Trap {
  enum Kind : int32_t { div_zero, signed_index_oob, unsigned_index_oob };
  Kind kind;
  int32_t line, column, extent;
  uint64_t index;
};

// piece: division_trap
__host__ __device__ inline Trap division_trap(int32_t line, int32_t column) {
  return {Trap::div_zero, line, column, 0, 0};
}

// piece: is_outside
// A negative index becomes a huge one, so one comparison checks both ends. Extents fit an `i32`.
template <class Integer>
__host__ __device__ bool is_outside(Integer index, int64_t extent) {
  if constexpr (sizeof index <= 4) return uint32_t(index) >= uint32_t(extent);
  else return uint64_t(index) >= uint64_t(extent);
}

// piece: index_trap
template <class Integer>
__host__ __device__ Trap index_trap(int32_t line, int32_t column, Integer index, int64_t extent) {
  const bool is_signed = Integer(-1) < Integer(1);
  const Trap::Kind kind = is_signed ? Trap::signed_index_oob : Trap::unsigned_index_oob;
  return {kind, line, column, int32_t(extent), uint64_t(index)};
}

// piece: raise_trap
#include <string>
[[noreturn]] inline void raise_trap(const Trap& trap) {
  using std::to_string;
  std::string message = source_path + (":" + to_string(trap.line)) + ":" + to_string(trap.column);
  if (trap.kind == Trap::div_zero) {
    message += ": trap: div_zero: division by zero";
  } else {
    const bool is_signed = trap.kind == Trap::signed_index_oob;
    message += ": trap: index_oob: index ";
    message += is_signed ? to_string(int64_t(trap.index)) : to_string(trap.index);
    message += " is outside 0.." + to_string(trap.extent);
  }
  throw Failure{Status::trapped, message};
}

// piece: TrapRecord
// All ones until a kernel traps. A `Trap` is too large for one atomic, so it is cut into pieces of
// three bytes, each below the number of the element that trapped. Threads keep the least of every
// word, so all pieces end up from the lowest element.
struct TrapRecord {
  static constexpr int words = sizeof(Trap) / 3;
  unsigned long long launch;
  unsigned long long pieces[words];
};

// piece: HeldTrap
// A thread's first trap, until the threads that share an element agree on whose comes first.
struct HeldTrap {
  bool exists;
  uint32_t position;
  Trap trap;
};

// piece: Traps
#include <cstring>
// A thread's handle on the record.
struct Traps {
  TrapRecord* shared;
  int* alarm;
  unsigned long long launch;
  unsigned long long element;  // in program order within the launch
  mutable unsigned long long passes = 0;
#ifdef USES_HeldTrap
  HeldTrap* held = nullptr;
#endif  // USES_HeldTrap

  __device__ bool earlier_launch_failed() const { return shared->launch < launch; }

  __device__ bool earlier_element_failed() const {
    return *static_cast<volatile unsigned long long*>(shared->pieces) >> 24 < element;
  }

  // For each pass of a loop that may never end, and so could hide an earlier element's trap.
  __device__ bool should_give_up() const {
    if (++passes % TRAP_POLL_PASSES != 0) return false;
    __nanosleep(0);  // lets that element's thread run
    return earlier_element_failed();
  }

  __device__ void record(Trap trap) const {
#ifdef USES_HeldTrap
    if (held) {
      if (!held->exists) *held = {true, uint32_t(element), trap};
      return;
    }
#endif  // USES_HeldTrap
    if (earlier_element_failed()) return;
    unsigned char bytes[sizeof trap];
    memcpy(bytes, &trap, sizeof trap);
    if (atomicMin(&shared->launch, launch) == ~0ull) *alarm = 1;
#pragma unroll
    for (int k = 0; k < TrapRecord::words; ++k) {
      const unsigned piece = bytes[3 * k] | bytes[3 * k + 1] << 8 | bytes[3 * k + 2] << 16;
      atomicMin(&shared->pieces[k], element << 24 | piece);
    }
  }
};
