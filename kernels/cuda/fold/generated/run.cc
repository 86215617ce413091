#include "kernels/cuda/fold/generated/run.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/row_grids.h"
#include "kernels/cuda/fold/generated/call.h"
#include "kernels/cuda/fold/generated/pass_kernels.h"
#include "kernels/cuda/fold/items.h"
#include "kernels/topology/padding.h"

namespace edgefold::internal::cuda {
namespace {

bool IsTurnedOff() {
  const char* setting = std::getenv("EDGEFOLD_NVRTC");
  return setting != nullptr && std::string_view(setting) == "0";
}

// One kernel's launch.
class KernelRun {
 public:
  KernelRun(const Queue& queue, const Topology& graph, const Pass& pass,
            const PassArguments& arguments, const Items& items,
            const PassKernel& kernel)
      : queue_(queue),
        graph_(graph),
        pass_(pass),
        arguments_(arguments),
        kernel_(kernel),
        layout_(kernel.slots),
        operands_(queue, graph, Axis::kEdge) {
    const Bindings& bindings = kernel.bindings;
    call_.rows = items.rows();
    if (!kernel.walks_rows) DealItems();
    for (size_t i = 0; i < bindings.arrays.size(); ++i)
      call_.arrays[i] = Bind(bindings.arrays[i]);
    for (size_t i = 0; i < bindings.lookups.size(); ++i) {
      const int lookup = bindings.lookups[i];
      call_.finders[i] = lookup < 0 ? items.own() : items.by_lookup()[lookup];
    }
    for (size_t i = 0; i < bindings.constants.size(); ++i)
      call_.constants[i] = pass.constants[bindings.constants[i]];
    for (size_t i = 0; i < bindings.dropouts.size(); ++i) {
      const Instruction& dropout = pass.instructions[bindings.dropouts[i]];
      call_.dropouts[i] =
          DeviceDropout(dropout.rate, arguments.arrays[dropout.in[0].index]);
    }
  }

  void Run() {
    if (!kernel_.walks_rows) {
      Start(kernel_.walk, blocks_);
    } else if (call_.rows.count > 0) {
      const RowGrids grids(queue_, call_.rows, layout_,
                           kernel_.merge != nullptr, kernel_.state_bytes);
      call_.spans = grids.spans;
      call_.partials = grids.partials.get();
      Start(kernel_.walk, grids.walk_blocks);
      Start(kernel_.merge, grids.merge_blocks);
    }
    for (const auto& [parts, total] : totals_) SumRows(queue_, parts, *total);
    operands_.Finish();
  }

 private:
  void Start(cudaKernel_t kernel, int32_t blocks) const {
    if (blocks > 0)
      Launch(queue_, kernel, dim3(blocks, layout_.tiles()), call_);
  }

  // The instruction that writes `array`, or null if it holds winners.
  const Instruction* WriterOf(int array) const {
    const auto found = std::ranges::find_if(
        pass_.instructions, [&](const Instruction& instruction) {
          return instruction.out.home == Register::Home::kArray &&
                 instruction.out.index == array;
        });
    return found == pass_.instructions.end() ? nullptr : &*found;
  }

  bool IsTotal(const Bindings::BoundArray& bound) const {
    return bound.is_written && bound.is_uniform &&
           WriterOf(bound.array)->is_sink();
  }

  // Each block writes a copy of every total, so there cannot be many blocks.
  void DealItems() {
    constexpr int64_t kMostPartElements = 1 << 23;
    constexpr int64_t kMostBlocksOfTotals = 2048;
    int64_t elements = 0;
    for (const Bindings::BoundArray& bound : kernel_.bindings.arrays) {
      if (IsTotal(bound)) elements += arguments_.arrays[bound.array]->size();
    }
    const int64_t count = call_.rows.edges;
    int64_t blocks = DivideUp<int64_t>(count, kBlock);
    if (elements > 0)
      blocks = std::min(
          {blocks, kMostBlocksOfTotals, DivideUp(kMostPartElements, elements)});
    blocks_ = static_cast<int32_t>(blocks);
    if (blocks == 0) return;
    call_.per_team = static_cast<int32_t>(
        DivideUp(count, blocks * layout_.teams_per_block()));
  }

  RowArray Bind(const Bindings::BoundArray& bound) {
    const TensorView& view = *arguments_.arrays[bound.array];
    if (!bound.is_written) {
      const Term term =
          operands_.Read(view, bound.is_uniform ? Axis::kNone : Axis::kEdge,
                         view.dtype(), bound.pack);
      return {const_cast<void*>(term.data), term.row_bytes};
    }
    Sink sink;
    if (IsTotal(bound)) {
      const Array parts = queue_.Empty(
          {kernel_.walks_rows ? call_.rows.count : blocks_, view.size()},
          arguments_.wide_type);
      sink =
          operands_.Write(totals_.emplace_back(parts, &view).first, bound.pack);
    } else {
      sink =
          operands_.Write(bound.is_uniform ? AsOneRow(view) : view, bound.pack);
    }
    const Instruction* writer = WriterOf(bound.array);
    if (writer != nullptr && !writer->is_sink() && pass_.items == kEdges &&
        MayHavePadding(graph_))
      ZeroPadding(queue_, operands_.rows(), sink,
                  static_cast<int32_t>(writer->out_size()));
    return {sink.data, sink.row_bytes};
  }

  const Queue& queue_;
  const Topology& graph_;
  const Pass& pass_;
  const PassArguments& arguments_;
  const PassKernel& kernel_;
  TeamLayout layout_;
  Operands operands_;
  FoldCall call_{};
  int32_t blocks_ = 0;  // Of a walk that has no rows.
  std::vector<std::pair<Array, const TensorView*>>
      totals_;  // With their parts.
};

}  // namespace

bool TryGenerated(const Queue& queue, const Topology& graph, const Pass& pass,
                  const PassArguments& arguments) {
  if (IsTurnedOff() || arguments.num_items > kMostOnGpu) return false;
  const std::vector<PassKernel>* kernels =
      FindKernels(queue.device(), pass, arguments);
  if (kernels == nullptr) return false;
  const Items items(queue, graph, pass, arguments);
  for (const PassKernel& kernel : *kernels)
    KernelRun(queue, graph, pass, arguments, items, kernel).Run();
  return true;
}

}  // namespace edgefold::internal::cuda
