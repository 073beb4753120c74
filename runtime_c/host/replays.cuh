// A loop of short kernels is bound by the cost of launching them. So within a loop launches are
// gathered in batches, and a batch that comes again, the same to the byte, runs as a CUDA graph.

// piece: Replays
#include <cstring>
#include <string>
#include <utility>
class Replays {
 public:
  bool is_gathering = false;
  int64_t launches = 0;  // that were ever gathered

  Replays() = default;
  Replays(const Replays&) = delete;
  ~Replays() { forget(); }

  // What a failed call left waiting is dropped.
  void reset() { is_gathering = false, batch_.clear(), batch_launches_ = 0; }

  template <class... Parameters>
  void gather(void (*kernel)(Parameters...), int64_t blocks, int64_t threads, int64_t shared_bytes,
              const Parameters&... arguments) {
    const Head head{start<Parameters...>, reinterpret_cast<void (*)()>(kernel), blocks, threads,
                    shared_bytes};
    batch_.append(reinterpret_cast<const char*>(&head), sizeof head);
    (batch_.append(reinterpret_cast<const char*>(&arguments), sizeof arguments), ...);
    ++launches, ++batch_launches_;
  }

  // Puts what was gathered on the stream. Anything else that goes there must call this first.
  void flush(cudaStream_t stream) {
    if (batch_.empty()) return;
    Known* const known = batch_launches_ < REPLAY_LEAST_LAUNCHES ? nullptr : recall();
    if (known && !known->graph) known->graph = make_graph();
    if (known) check_cuda(cudaGraphLaunch(known->graph, stream), "cudaGraphLaunch");
    else check_cuda(start_all(stream), "cudaLaunchKernel");
    batch_.clear(), batch_launches_ = 0;
  }

 private:
  struct Head {  // of a launch, whose arguments follow it
    cudaError_t (*start)(const Head&, char*& next, cudaStream_t);
    void (*kernel)();
    int64_t blocks, threads, shared_bytes;
  };

  struct Known {
    std::string batch;
    cudaGraphExec_t graph = nullptr;
  };

  template <class... Parameters>
  static cudaError_t start(const Head& head, [[maybe_unused]] char*& next, cudaStream_t stream) {
    void* pointers[] = {std::exchange(next, next + sizeof(Parameters))..., nullptr};
    return cudaLaunchKernel(reinterpret_cast<void (*)(Parameters...)>(head.kernel),
                            dim3(unsigned(head.blocks)), dim3(unsigned(head.threads)), pointers,
                            size_t(head.shared_bytes), stream);
  }

  cudaError_t start_all(cudaStream_t stream) {
    cudaError_t error = cudaSuccess;
    for (char* next = batch_.data(); !error && next < batch_.data() + batch_.size();) {
      Head head;
      memcpy(&head, std::exchange(next, next + sizeof head), sizeof head);
      error = head.start(head, next, stream);
    }
    return error;
  }

  // The batch, if it was seen lately. If not, it takes the place of the oldest.
  Known* recall() {
    if (const int device = current_device(); device != device_) forget(), device_ = device;
    for (Known& known : known_) {
      if (known.batch == batch_) return &known;
    }
    drop(known_[oldest_]);
    known_[oldest_].batch = batch_;
    oldest_ = (oldest_ + 1) % REPLAY_BATCHES;
    return nullptr;
  }

  // On a stream of its own, since the caller's may be one that cannot be captured.
  cudaGraphExec_t make_graph() {
    if (!capturing_) {
      check_cuda(cudaStreamCreateWithFlags(&capturing_, cudaStreamNonBlocking),
                 "cudaStreamCreateWithFlags");
    }
    check_cuda(cudaStreamBeginCapture(capturing_, cudaStreamCaptureModeRelaxed),
               "cudaStreamBeginCapture");
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t graph = nullptr;
    const cudaError_t started = start_all(capturing_);
    const cudaError_t ended = cudaStreamEndCapture(capturing_, &captured);
    const cudaError_t made =
        started || ended ? cudaSuccess : cudaGraphInstantiateWithFlags(&graph, captured, 0);
    if (captured) cudaGraphDestroy(captured);
    check_cuda(started, "cudaLaunchKernel");
    check_cuda(ended, "cudaStreamEndCapture");
    check_cuda(made, "cudaGraphInstantiateWithFlags");
    return graph;
  }

  static void drop(Known& known) {
    if (known.graph) cudaGraphExecDestroy(std::exchange(known.graph, nullptr));
    known.batch.clear();
  }

  void forget() {
    for (Known& known : known_) drop(known);
    if (capturing_) cudaStreamDestroy(std::exchange(capturing_, nullptr));
  }

  std::string batch_;
  int batch_launches_ = 0, oldest_ = 0, device_ = 0;
  Known known_[REPLAY_BATCHES];
  cudaStream_t capturing_ = nullptr;
};
