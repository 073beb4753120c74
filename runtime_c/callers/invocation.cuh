// The executable's way from the words of its command line to an entry point's results.

// piece: Invocation
#include <cstring>
#include <string>
#include <vector>
// One call of an entry point. Arguments and results are numbered from 0, each in their own order.
class Invocation {
 public:
  struct Parameter {
    std::string name, type;  // the type as Mapal spells it, or "size"
  };

  struct Clue {  // this axis of this argument is as long as a size plus `offset`
    size_t argument, axis;
    int64_t offset;
  };

  Invocation(const CommandLine& command, const std::vector<Parameter>& parameters, int results)
      : parameters_(parameters), output_(command.output) {
    if (!output_.empty()) check_output(results);
    const std::vector<const char*> texts = assign(command.arguments);
    for (size_t i = 0; i < texts.size(); ++i) read_argument(parameters[i], texts[i]);
  }

  ~Invocation() {
    for (void* buffer : buffers_) cudaFree(buffer);  // only after a failure
  }

  // A size, from the first clue that tells. If only empty literals have it, the least that fits.
  int64_t infer_size(std::initializer_list<Clue> clues) const {
    int64_t least = 0;
    for (const Clue& clue : clues) {
      const int64_t extent = arguments_[clue.argument].shape[clue.axis];
      if (extent == HostArray::unknown) {
        if (-clue.offset > least) least = -clue.offset;
      } else if (extent < clue.offset || extent > INT32_MAX) {
        refuse_shape(clue.argument, "");
      } else {
        return extent - clue.offset;
      }
    }
    return least;
  }

  void expect_shape(size_t argument, const std::vector<int64_t>& shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t extent = arguments_[argument].shape[axis];
      if (extent == shape[axis] || extent == HostArray::unknown) continue;
      refuse_shape(argument, ", which is " + HostArray{"", "", shape, {}}.shape_text() + " here");
    }
  }

  template <class T>
  T scalar_argument(size_t argument) const {
    return scalar_at<T>(arguments_[argument], 0);
  }

  template <class T>
  const T* array_argument(size_t argument) {
    std::vector<char> bytes;
    bytes.swap(arguments_[argument].bytes);
    void* buffer = device_buffer(arguments_[argument]);
    transfer(buffer, bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
    return static_cast<const T*>(buffer);
  }

  template <class T>
  T* result_buffer(const char* name, const char* scalar, const std::vector<int64_t>& shape) {
    results_.push_back({name, scalar, shape, {}});
    result_buffers_.push_back(device_buffer(results_.back()));
    return static_cast<T*>(result_buffers_.back());
  }

  void fetch_results() {
    for (size_t i = 0; i < results_.size(); ++i) {
      results_[i].make_room();
      std::vector<char>& bytes = results_[i].bytes;
      transfer(bytes.data(), result_buffers_[i], bytes.size(), cudaMemcpyDeviceToHost);
    }
    while (!buffers_.empty()) {
      check_cuda(cudaFree(buffers_.back()), "cudaFree");
      buffers_.pop_back();
    }
  }

  // Writes the results to the file that -o names. False if there is none.
  bool save_results() const {
    if (output_.empty()) return false;
    AtomicFile file(output_);
    (ends_with(output_, ".npz") ? write_npz : write_npy)(file, results_);
    file.commit();
    return true;
  }

  template <class T>
  T result_element(size_t result, int64_t offset) const {
    return scalar_at<T>(results_[result], offset);
  }

 private:
  static bool ends_with(const std::string& text, const std::string& end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
  }

  template <class T>
  static T scalar_at(const HostArray& array, int64_t offset) {
    T value;
    std::memcpy(&value, &array.bytes[size_t(offset) * sizeof value], sizeof value);
    return value;
  }

  [[noreturn]] static void refuse(const std::string& cause) {
    throw Failure{Status::refused, "error: " + cause};
  }

  [[noreturn]] void refuse_shape(size_t argument, const std::string& detail) const {
    arguments_[argument].refuse("its shape " + arguments_[argument].shape_text() +
                                " does not fit " + parameters_[argument].type + detail);
  }

  void check_output(int results) const {
    if (results == 0) refuse("-o " + output_ + ": this entry point has no result");
    if (ends_with(output_, ".npz") || (results == 1 && ends_with(output_, ".npy"))) return;
    refuse("-o " + output_ + ": the name must end in " +
           (results == 1 ? ".npy" : ".npz, since the result is several arrays"));
  }

  // The text for each parameter: that which names it, or else the next without a name.
  std::vector<const char*> assign(const std::vector<std::string>& words) const {
    std::vector<const char*> texts(parameters_.size()), unnamed;
    for (const std::string& word : words) {
      const size_t mark = word.find_first_of("=/");
      if (mark == word.npos || word[mark] == '/') {
        unnamed.push_back(word.c_str());
        continue;
      }
      const std::string name = word.substr(0, mark);
      size_t i = 0;
      while (i < texts.size() && parameters_[i].name != name) ++i;
      if (i == texts.size()) refuse("there is no argument `" + name + "`");
      if (texts[i]) refuse("argument `" + name + "` is given twice");
      texts[i] = &word[mark + 1];
    }
    size_t used = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (!texts[i] && used < unnamed.size()) texts[i] = unnamed[used++];
      if (!texts[i]) refuse("argument `" + parameters_[i].name + "` is missing");
    }
    if (used < unnamed.size()) refuse(std::string("one argument too many: ") + unnamed[used]);
    return texts;
  }

  void read_argument(const Parameter& parameter, const std::string& text) {
    const std::string type = parameter.type == "size" ? "i64" : parameter.type;
    const size_t rank = type.find_first_not_of('[');
    const std::vector<int64_t> shape(rank, HostArray::unknown);
    arguments_.push_back({parameter.name, type.substr(rank, type.find(';') - rank), shape, {}});
    if (ends_with(text, ".npy") || text.find('/') != text.npos) {
      NpyReader(arguments_.back(), text).read();
    } else {
      LiteralReader(arguments_.back(), text).read();
    }
  }

  void* device_buffer(const HostArray& array) {
    const double bytes = array.bytes_needed();
    if (bytes == 0) return nullptr;
    void* buffer = nullptr;
    check_cuda(bytes < 1e15 ? cudaMalloc(&buffer, size_t(bytes)) : cudaErrorMemoryAllocation,
               ("cudaMalloc of " + array.need()).c_str());
    return buffers_.emplace_back(buffer);
  }

  static void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind direction) {
    if (bytes == 0) return;
    const auto copy = [&] { check_cuda(cudaMemcpy(to, from, bytes, direction), "cudaMemcpy"); };
#ifdef USES_time_calls
    const char* const name = direction == cudaMemcpyHostToDevice ? "arguments up" : "results down";
    return report_timing(name, -1, 0, 1, double(bytes), {elapsed_ms(copy)});
#endif  // USES_time_calls
    copy();
  }

  std::vector<Parameter> parameters_;
  std::string output_;
  std::vector<HostArray> arguments_, results_;
  std::vector<void*> buffers_, result_buffers_;
};
