// Graphs of kernels: a stream that is capturing keeps its launches, and a graph runs them again.
#pragma once

#include "emulator_api.h"

using cudaGraph_t = cuda_emulator::KeptLaunch*;
using cudaGraphExec_t = cudaGraph_t;

enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
inline constexpr unsigned cudaStreamNonBlocking = 1;

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const cudaError_t error = cuda_emulator::status_of("cudaStreamCreateWithFlags");
  if (!error) *stream = reinterpret_cast<cudaStream_t>(new char);
  return error;
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete reinterpret_cast<char*>(stream);
  return cudaSuccess;
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatus(cuda_emulator::capture.holds(stream));
  return cuda_emulator::status_of("cudaStreamIsCapturing");
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  using namespace cuda_emulator;
  const cudaError_t error = status_of("cudaStreamBeginCapture");
  if (!error) capture = {stream, nullptr, nullptr};
  return error;
}

inline cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = std::exchange(cuda_emulator::capture, {}).first;
  return cuda_emulator::status_of("cudaStreamEndCapture");
}

inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, int) {
  const cudaError_t error = cuda_emulator::status_of("cudaGraphInstantiateWithFlags");
  if (error) return error;
  ++(*made = graph)->owners;
  return cudaSuccess;
}

inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  cudaError_t error = cuda_emulator::status_of("cudaGraphLaunch");
  for (; graph && !error; graph = graph->next) error = graph->run();
  return error;
}

inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  if (--graph->owners > 0) return cudaSuccess;
  while (graph) delete std::exchange(graph, graph->next);
  return cudaSuccess;
}

inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }
