#include "kernels/cuda/fold/interpreted/interpret.h"

#include <algorithm>
#include <map>
#include <vector>

#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/fold/interpreted/batch.h"
#include "kernels/cuda/fold/items.h"
#include "kernels/topology/padding.h"

namespace edgefold::internal::cuda {
namespace {

using Code = Instruction::Code;

class PassRunner {
 public:
  PassRunner(const Queue& queue, const Topology& graph, const Pass& pass,
             const PassArguments& arguments)
      : queue_(queue),
        graph_(graph),
        pass_(pass),
        arguments_(arguments),
        items_(queue, graph, pass, arguments),
        num_steps_(arguments.num_items),
        batch_{0, 0, items_.rows().offsets, items_.rows().count, items_.own()} {
    PrepareMemory();
  }

  void Run() {
    std::vector<Operation> operations;
    operations.reserve(pass_.instructions.size());
    for (const Instruction& instruction : pass_.instructions)
      operations.push_back(Bind(instruction));
    for (batch_.first = 0; batch_.first < num_steps_;
         batch_.first += batch_size_) {
      batch_.count = std::min(batch_size_, num_steps_ - batch_.first);
      for (const Operation& operation : operations)
        RunOnBatch(queue_, operation, batch_);
    }
    for (const Operation& operation : operations) {
      if (operation.instruction.is_sink() && !IsTotal(operation.instruction))
        FinishRows(queue_, operation, batch_);
    }
    for (const Instruction& instruction : pass_.instructions) {
      if (instruction.out.home == Register::Home::kArray)
        Deliver(instruction.out.index, IsTotal(instruction));
      if (instruction.winners >= 0) Deliver(instruction.winners, false);
    }
  }

 private:
  static bool IsTotal(const Instruction& instruction) {
    return instruction.is_sink() && instruction.out.lookup < 0;
  }

  void PrepareMemory() {
    constexpr int64_t kScratchElements = 1 << 23;
    const DType wide = arguments_.wide_type;
    int64_t per_item = 1;
    for (const int64_t size : pass_.slot_sizes) per_item += size;
    for (const Instruction& instruction : pass_.instructions) {
      if (IsTotal(instruction))
        per_item += instruction.out_size() / kItemsPerGroup;
    }
    batch_size_ =
        std::max<int64_t>(std::min(kScratchElements / per_item, num_steps_), 1);
    for (const int64_t size : pass_.slot_sizes)
      slots_.push_back(queue_.Empty({batch_size_, size}, wide));
    for (const int array : ArraysReadBy(pass_)) {
      const TensorView& view = *arguments_.arrays[array];
      if (arguments_.specs[array].kind != ArrayKind::kSeed)
        arrays_.emplace(array, Contiguous(queue_, view, view.dtype()));
    }
    for (const Instruction& instruction : pass_.instructions) {
      if (instruction.winners >= 0)
        PrepareOutput(instruction.winners, kInt32, /*clears=*/true);
      if (instruction.out.home != Register::Home::kArray) continue;
      const int array = instruction.out.index;
      if (IsTotal(instruction)) {
        Shape shape = AsOneRow(*arguments_.arrays[array]).shape();
        shape[0] = (batch_size_ - 1) / kItemsPerGroup + 1;
        queue_.Zero(
            arrays_.emplace(array, queue_.Empty(shape, wide)).first->second);
      } else if (instruction.is_sink()) {
        PrepareOutput(array, wide, /*clears=*/true);
      } else {
        PrepareOutput(array, arguments_.specs[array].dtype,
                      pass_.items == kEdges && MayHavePadding(graph_));
      }
    }
  }

  void PrepareOutput(int array, DType dtype, bool clears) {
    const TensorView& view = *arguments_.arrays[array];
    const bool is_usable =
        view.dtype() == dtype && view.IsContiguous() &&
        reinterpret_cast<uintptr_t>(view.data()) % dtype.size() == 0;
    const Array written =
        is_usable ? Array(view, nullptr) : queue_.Empty(view.shape(), dtype);
    if (clears && written.size() > 0) queue_.Zero(written);
    arrays_.emplace(array, written);
  }

  void Deliver(int array, bool is_total) const {
    const Array& written = arrays_.at(array);
    const TensorView& view = *arguments_.arrays[array];
    if (is_total) {
      SumRows(queue_, written, view);
    } else if (written.data() != view.data()) {
      Copy(queue_, written, view);
    }
  }

  Place PlaceOf(const Register& reg) const {
    Place place{.outer_step = reg.steps[0],
                .middle_step = reg.steps[1],
                .inner_step = reg.steps[2]};
    if (reg.home == Register::Home::kConstant) {
      place.constant = pass_.constants[reg.index];
      return place;
    }
    place.is_slot = reg.home == Register::Home::kSlot;
    const Array& array =
        place.is_slot ? slots_[reg.index] : arrays_.at(reg.index);
    place.data = array.data() + reg.offset * array.dtype().size();
    place.element = ElementOf(array.dtype());
    place.stride = reg.stride;
    if (reg.lookup >= 0) {
      place.finder = items_.by_lookup()[reg.lookup];
      place.stride = NumElements(arguments_.specs[reg.index].features);
    }
    return place;
  }

  Operation Bind(const Instruction& instruction) const {
    const bool drops = instruction.code == Code::kDropout;
    const auto operand = [&](size_t i) {
      return i < instruction.in.size() && !drops ? PlaceOf(instruction.in[i])
                                                 : Place();
    };
    return {instruction,
            arguments_.wide_type,
            operand(0),
            operand(1),
            operand(2),
            PlaceOf(instruction.out),
            instruction.winners < 0
                ? nullptr
                : arrays_.at(instruction.winners).data<int32_t>(),
            DeviceDropout(
                instruction.rate,
                drops ? arguments_.arrays[instruction.in[0].index] : nullptr)};
  }

  const Queue& queue_;
  const Topology& graph_;
  const Pass& pass_;
  const PassArguments& arguments_;
  Items items_;
  int64_t num_steps_;
  int64_t batch_size_ = 1;
  Batch batch_;
  std::vector<Array> slots_;
  std::map<int, Array> arrays_;  // Contiguous.
};

}  // namespace

void Interpret(const Queue& queue, const Topology& graph, const Pass& pass,
               const PassArguments& arguments) {
  PassRunner(queue, graph, pass, arguments).Run();
}

}  // namespace edgefold::internal::cuda
