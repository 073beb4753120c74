// What the C interface is made of: its context, its statuses and its checks of sizes.

// piece: CallerContext status_of_call
#include <exception>
#include <new>
#include <string>
template <class State>
struct CallerContext {
  State state;
  const char* error = "";  // why the last call failed
  std::string error_storage;
};

// Runs `call`, and turns whatever it throws into a status and a message.
template <class State, class Call>
int status_of_call(CallerContext<State>* context, Call call) noexcept {
  if (!context) return int(Status::refused);
  Status status = Status::ok;
  context->error = "";
  try {
    call(context->state);
  } catch (Failure& failure) {
    status = failure.status;
    context->error_storage.swap(failure.message);
    context->error = context->error_storage.c_str();
  } catch (const std::exception&) {
    status = Status::broken;
    context->error = "error: out of host memory";
  }
#ifdef USES_print_bytes
  std::fflush(stdout);
#endif  // USES_print_bytes
  return int(status);
}

// piece: check_dimension
#include <string>
template <class Integer>
void check_dimension(Integer value, const char* subject) {
  using std::to_string;
  if (!(value < 0 || INT32_MAX < value)) return;
  const std::string problem = " is " + to_string(value) + ", but must be from 0 to 2147483647";
  throw Failure{Status::refused, subject + problem};
}

// piece: check_pinned_size
#include <string>
inline void check_pinned_size(int64_t value, int64_t pinned, const char* subject) {
  if (value == pinned) return;
  const std::string problem = " is " + std::to_string(value) + ", but was compiled as ";
  throw Failure{Status::refused, subject + problem + std::to_string(pinned)};
}
