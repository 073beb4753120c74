// How a program that is built for `mapalc bench` repeats its call, and reports the times.

// piece: report_timing
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>
// Adds a line to the file that the command reads.
inline void report_timing(const std::string& name, int step, int line, double count, double bytes,
                          const std::vector<double>& ms) {
  const char* const path = std::getenv("MAPAL_TIMELINE");
  std::FILE* const file = path ? std::fopen(path, "a") : nullptr;
  if (!file) throw Failure{Status::refused, "error: cannot write to $MAPAL_TIMELINE"};
  std::fprintf(file, "%s\t%d\t%d\t%.17g\t%.17g", name.c_str(), step, line, count, bytes);
  for (const double sample : ms) std::fprintf(file, "\t%.9g", sample);
  std::fputc('\n', file);
  std::fclose(file);
}

// piece: elapsed_ms
#include <chrono>
// By the host's clock, until the default stream has done all that `work` gives it.
template <class Work>
double elapsed_ms(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  check_cuda(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  const auto taken = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(taken).count();
}

// piece: time_calls
#include <vector>
// Whole calls are timed apart from their launches, whose events would slow them.
template <class Call>
void time_calls(Timeline& timeline, int most, Call call) {
  constexpr double budget_ms = 2000;  // for each of the two rounds
  report_timing("first call", -1, 0, 1, 0, {elapsed_ms(call)});
  const double affordable = budget_ms / elapsed_ms(call);
  const int calls = affordable >= most ? most : int(affordable) + 1;
  std::vector<double> wholes(calls);
  for (double& ms : wholes) timeline.time_whole(nullptr, &ms, call);
  timeline.read_events();
  report_timing("whole call", -1, 0, 1, 0, wholes);
  for (timeline.call = 0; timeline.call < calls; ++timeline.call) call();
  timeline.call = -1;
  timeline.read_events();
  for (const auto& [key, total] : timeline.totals) {
    std::vector<double> ms;
    for (const auto& sample : total.ms) ms.push_back(sample.second);
    report_timing(key.second, key.first, total.line, total.count / calls, total.bytes / calls, ms);
  }
}
