// The host's side of the trap record: it clears it, hands it to kernels, and looks at it.

// piece: clear_traps
// The record has the same place in every call, and is mostly clear already. Only a call that
// `waits` may rely on that, as any other may be captured and run again later.
inline void clear_traps(Context& ctx, TrapRecord* record, bool waits) {
  if (!(waits && ctx.is_record_clear)) {
    check_cuda(cudaMemsetAsync(record, 0xff, sizeof *record, ctx.stream), "cudaMemsetAsync");
  }
  if (!ctx.alarm) {
    void* alarm = nullptr;
    check_cuda(cudaHostAlloc(&alarm, sizeof(int), cudaHostAllocPortable | cudaHostAllocMapped),
               "cudaHostAlloc");
    ctx.alarm = static_cast<int*>(alarm);
  }
  ctx.trap_record = record, *ctx.alarm = 0, ctx.is_settled = true;
}

// piece: next_traps
inline Traps next_traps(Context& ctx) {
  ctx.is_record_clear = false;
  return {ctx.trap_record, ctx.alarm, ++ctx.trapping_launches, 0};
}

// piece: settle_traps
#include <cstring>
// Waits for the kernels so far, and raises the trap that they recorded, if any.
inline void settle_traps(Context& ctx) {
  if (ctx.is_settled) return;
  ctx.is_settled = true;
  wait_for_device(ctx);
  ctx.is_record_clear = !*ctx.alarm;
  if (ctx.is_record_clear) return;
  const TrapRecord record = read_back(ctx, ctx.trap_record);
  if (record.launch == ~0ull) return;  // the alarm was that of a call which failed before it waited
  unsigned char bytes[sizeof(Trap)];
  for (size_t k = 0; k < sizeof bytes; ++k) bytes[k] = record.pieces[k / 3] >> k % 3 * 8 & 0xff;
  Trap trap;
  memcpy(&trap, bytes, sizeof trap);
  raise_trap(trap);
}
