// Fibers: stacks that take turns on one host thread. Switching needs no system call.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

// Null unless the program is linked with AddressSanitizer, which must be told of each switch.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, size_t);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, size_t*);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void*, size_t);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, size_t);
}

namespace cuda_emulator {

struct Registers {
  void* stack;
  void* frame;
  void (*next_instruction)();
};

// The compiler saves the other callee-saved registers, since they are listed as clobbered.
[[gnu::no_sanitize_address]] inline void swap_registers(Registers* save, Registers* load) {
#if defined(__x86_64__)
  asm volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rsp, 0(%0)\n"
      "movq %%rbp, 8(%0)\n"
      "movq %%rax, 16(%0)\n"
      "movq 0(%1), %%rsp\n"
      "movq 8(%1), %%rbp\n"
      "jmpq *16(%1)\n"
      "1:"
      : "+D"(save), "+S"(load)
      :
      : "rax", "rbx", "r12", "r13", "r14", "r15", "cc", "memory");
#elif defined(__aarch64__)
  asm volatile(
      "mov x16, sp\n"
      "adr x17, 1f\n"
      "stp x16, x29, [%0]\n"
      "str x17, [%0, 16]\n"
      "ldp x16, x29, [%1]\n"
      "ldr x17, [%1, 16]\n"
      "mov sp, x16\n"
      "mov x30, xzr\n"
      "ret x17\n"
      "1:"
      : "+r"(save), "+r"(load)
      :
      : "x16", "x17", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
        "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "cc", "memory");
#else
#error "The CUDA emulator runs on x86-64 and AArch64."
#endif
}

class Fiber {
 public:
  // A fiber that will run `body`, which calls `begin` first and never returns. Null if there is
  // no memory. The object lies at the top of its own stack, and both last as long as the process.
  static Fiber* create(void (*body)()) {
    void* memory = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, guard_bytes, PROT_NONE) != 0) return nullptr;
    // Stacks that all began at the same offset in a page would compete for the same cache lines.
    static size_t created = 0;
    char* top = static_cast<char*>(memory) + mapped_bytes - 320 * (1 + created++ % 64);
    Fiber* fiber = new (top) Fiber;
    fiber->own_ = {{top - return_address_bytes, nullptr, body}, memory, mapped_bytes};
    return fiber;
  }

  // Runs the fiber until it suspends itself.
  void resume() { transfer(caller_, own_, nullptr); }
  void begin() { arrive(nullptr, &caller_); }
  void suspend() { transfer(own_, caller_, &caller_); }

 private:
  static constexpr size_t mapped_bytes = 2 << 20;  // a CUDA thread may have 512 KiB of locals
  static constexpr size_t guard_bytes = 1 << 20;
#ifdef __x86_64__
  static constexpr size_t return_address_bytes = 8;
#else
  static constexpr size_t return_address_bytes = 0;
#endif

  struct Side {
    Registers registers;
    const void* stack;
    size_t stack_bytes;
  };

  static void transfer(Side& from, Side& to, Side* resumer) {
    // Through a pointer, so that the compiler assumes nothing of the caller-saved registers.
    static auto* volatile swap = swap_registers;
    void* fake_stack = nullptr;
    if (__sanitizer_start_switch_fiber) {
      __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
    }
    swap(&from.registers, &to.registers);
    arrive(fake_stack, resumer);
  }

  static void arrive(void* fake_stack, Side* resumer) {
    if (!__sanitizer_finish_switch_fiber) return;
    __sanitizer_finish_switch_fiber(fake_stack, resumer ? &resumer->stack : nullptr,
                                    resumer ? &resumer->stack_bytes : nullptr);
  }

  Side own_{};
  Side caller_{};
};

}  // namespace cuda_emulator
