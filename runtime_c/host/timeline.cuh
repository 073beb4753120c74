// What `mapalc bench` builds into a program: events around all that goes on the stream.

// piece: Timeline
#include <map>
#include <string>
#include <utility>
#include <vector>
#ifdef USES_nvtxRangePushA
#include <nvtx3/nvToolsExt.h>
#endif  // USES_nvtxRangePushA
// The events are read only when there are thousands, or when the calls are over.
class Timeline {
 public:
  struct Step {  // of host code
    int number = -1, line = 0;
    const char* source = "results";
    double bytes = 0;  // that its kernels read and write
  };

  struct Total {  // of one kernel or kind of copy, in one step
    int line = 0;
    double count = 0, bytes = 0;
    std::map<int, double> ms;  // by call
  };

  int call = -1;  // the number of the call that is being recorded, if any
  Step step;
  std::map<std::pair<int, std::string>, Total> totals;

  ~Timeline() {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
  }

  static double least(double a, double b) { return a < b ? a : b; }

  // `bytes` are those of a copy.
  void open(cudaStream_t stream, const char* name, double bytes = -1) {
    if (call < 0) return;
    if (spans_.size() == 8192) read_events();
    Total& total = totals[{step.number, name}];
    total.line = step.line, total.count += 1, total.bytes += bytes < 0 ? step.bytes : bytes;
    spans_.push_back(&total.ms[call]);
#ifdef USES_nvtxRangePushA
    nvtxRangePushA(step.source);
#endif  // USES_nvtxRangePushA
    record(2 * spans_.size() - 2, stream);
  }

  void close(cudaStream_t stream) {
    if (call < 0) return;
    record(2 * spans_.size() - 1, stream);
#ifdef USES_nvtxRangePushA
    nvtxRangePop();
#endif  // USES_nvtxRangePushA
  }

  // Times all that `work` puts on the stream. Nothing may be recorded meanwhile.
  template <class Work>
  void time_whole(cudaStream_t stream, double* ms, Work work) {
    spans_.push_back(ms);
    record(2 * spans_.size() - 2, stream);
    work();
    record(2 * spans_.size() - 1, stream);
  }

  void read_events() {
    if (spans_.empty()) return;
    check_cuda(cudaEventSynchronize(events_[2 * spans_.size() - 1]), "cudaEventSynchronize");
    for (size_t k = 0; k < spans_.size(); ++k) {
      float ms = 0;
      check_cuda(cudaEventElapsedTime(&ms, events_[2 * k], events_[2 * k + 1]),
                 "cudaEventElapsedTime");
      *spans_[k] += ms;
    }
    spans_.clear();
  }

 private:
  void record(size_t number, cudaStream_t stream) {
    while (events_.size() <= (number | 255)) {  // in batches, and never between a pair
      cudaEvent_t event = nullptr;
      check_cuda(cudaEventCreate(&event), "cudaEventCreate");
      events_.push_back(event);
    }
    check_cuda(cudaEventRecord(events_[number], stream), "cudaEventRecord");
  }

  std::vector<cudaEvent_t> events_;  // a pair for each span
  std::vector<double*> spans_;       // where the time between each pair is to be added
};
