// What surrounds a host loop: its double buffers, and the gathering of its launches.

// piece: swap_buffers
// Double buffering: the contents stay where they are.
template <class T>
void swap_buffers(T*& a, T*& b) {
  T* const held = a;
  a = b, b = held;
}

// piece: Loan
// Double buffering that begins with an array which is only lent, and so is never written.
template <class T>
class Loan {
 public:
  // If `is_odd` guesses the number of passes right, the last writes where `state` points now.
  Loan(T*& state, T*& spare, const T* lent, bool is_odd) : state_(state), spare_(spare) {
    if (is_odd) swap_buffers(state, spare);
    own_ = state, state = const_cast<T*>(lent);
  }

  void swap() {
    if (is_lent_) state_ = own_, is_lent_ = false;
    swap_buffers(state_, spare_);
  }

  // The array must be copied after all if no pass has replaced it.
  void end(Context& ctx, int64_t count) {
    if (is_lent_) copy_on_device(ctx, own_, state_, count), state_ = own_;
  }

 private:
  T *&state_, *&spare_, *own_ = nullptr;
  bool is_lent_ = true;
};

// piece: ReplayedLoop
#ifdef USES_TrapRecord
// Moves a recorded trap to launch 0. Each batch can then number its launches from 1, and so have
// the same arguments as the batch before.
__global__ void date_back_trap(TrapRecord* record) {
  if (record->launch != ~0ull) record->launch = 0;
}

#endif  // USES_TrapRecord
// Has a host loop's launches gathered for `Replays`, unless the caller is capturing them itself.
class ReplayedLoop {
 public:
  explicit ReplayedLoop(Context& ctx)
      : ctx_(ctx), replays_(ctx.replays), is_inner_(replays_.is_gathering) {
#ifdef USES_Timeline
    if (ctx.timeline.call >= 0) return;
#endif  // USES_Timeline
    if (is_inner_) return;
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check_cuda(cudaStreamIsCapturing(ctx.stream, &status), "cudaStreamIsCapturing");
    replays_.is_gathering = status == cudaStreamCaptureStatusNone;
  }

  // A batch has an even number of passes, so double buffers begin each in the same roles.
  void begin_pass() {
    if (passes_++ % 2 || replays_.launches - batch_start_ < REPLAY_LAUNCHES) return;
#ifdef USES_TrapRecord
    if (std::exchange(ctx_.trapping_launches, 0)) {
      replays_.gather(date_back_trap, 1, 1, 0, ctx_.trap_record);
    }
#endif  // USES_TrapRecord
    replays_.flush(ctx_.stream);
    batch_start_ = replays_.launches;
  }

  void end() {
    if (!is_inner_) replays_.flush(ctx_.stream), replays_.is_gathering = false;
  }

 private:
  Context& ctx_;
  Replays& replays_;
  const bool is_inner_;
  int64_t passes_ = 0, batch_start_ = replays_.launches;
};
