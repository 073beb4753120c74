// Arrays as a serial loop on the host sees them: moved a page at a time, and only when touched.

// piece: Mirror
#include <cstring>
#include <memory>
#include <vector>
template <class T>
class Mirror {
 public:
  // An array that exists only on the host, with these first contents, if any.
  explicit Mirror(int64_t count, const T* contents = nullptr)
      : source_(contents), count_(count), pages_((count + page_size - 1) / page_size) {}
  Mirror(Context& ctx, const T* on_device, int64_t count) : Mirror(count, on_device) {
    ctx_ = &ctx;
  }

  T get(int64_t at) { return page_of(at).elements[at % page_size]; }

  void set(int64_t at, T value) {
    Page& page = page_of(at);
    page.elements[at % page_size] = value;
    page.is_changed = true;
  }

  void write_back(T* on_device) {
    for (int64_t first = 0; first < count_; first += page_size) {
      const Page& page = pages_[first / page_size];
      if (!page.is_changed) continue;
      transfer_elements(*ctx_, on_device + first, page.elements.get(), length_from(first),
                        cudaMemcpyHostToDevice);
    }
  }

 private:
  static constexpr int64_t page_size = MIRROR_PAGE_BYTES / sizeof(T);
  struct Page {
    std::unique_ptr<T[]> elements;
    bool is_changed = false;
  };

  int64_t length_from(int64_t first) const {
    return count_ - first < page_size ? count_ - first : page_size;
  }

  Page& page_of(int64_t at) {
    Page& page = pages_[at / page_size];
    if (page.elements) return page;
    const int64_t first = at - at % page_size, length = length_from(first);
    page.elements.reset(new T[length]());
    if (ctx_) {
      transfer_elements(*ctx_, page.elements.get(), source_ + first, length,
                        cudaMemcpyDeviceToHost);
      wait_for_device(*ctx_);
    } else if (source_) {
      memcpy(page.elements.get(), source_ + first, length * sizeof(T));
    }
    return page;
  }

  Context* ctx_ = nullptr;
  const T* source_;
  int64_t count_;
  std::vector<Page> pages_;
};

// piece: Mirrored
// A pointer into a mirror.
template <class T>
struct Mirrored {
  Mirror<T>* mirror;
  int64_t offset = 0;

  T get(int64_t at) const { return mirror->get(offset + at); }
  void set(int64_t at, T value) const { mirror->set(offset + at, value); }
  Mirrored operator+(int64_t count) const { return {mirror, offset + count}; }
};
