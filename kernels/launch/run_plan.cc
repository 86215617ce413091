#include "kernels/launch/run_plan.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/errors.h"
#include "kernels/launch/device_kernels.h"
#include "kernels/layout/strided.h"
#include "kernels/message/maps.h"

namespace edgefold::internal {
namespace {

bool HasFeatures(const TensorView& view, const Shape& features) {
  return std::ranges::equal(std::span(view.shape()).subspan(1), features);
}

// `view`, whose rows must be contiguous, with rows of another shape.
TensorView WithFeatures(const TensorView& view, const Shape& features) {
  Shape shape = features;
  shape.insert(shape.begin(), view.shape()[0]);
  Shape strides = Reinterpreted(view, view.dtype(), shape).strides();
  strides[0] = view.strides()[0];
  return Reinterpreted(view, view.dtype(), std::move(shape),
                       std::move(strides));
}

// Returns the plan's only step, if that is a chain that takes the arguments
// just as they are. Most small calls are, and setting up a Runner would show in
// them.
const Chain* ChainOnArguments(const Plan& plan,
                              std::span<const TensorView> inputs,
                              std::span<const TensorView> outputs) {
  if (plan.steps.size() != 1 || !plan.maps.empty()) return nullptr;
  const auto* step = std::get_if<ChainStep>(&plan.steps[0].work);
  if (step == nullptr || step->chain.winners != Winners::kNone) return nullptr;
  const auto are = [](std::span<const int> arrays,
                      std::span<const ArraySpec> specs,
                      std::span<const TensorView> views, size_t first) {
    return std::ranges::equal(arrays,
                              std::views::iota(first, first + views.size()),
                              [](size_t a, size_t b) { return a == b; }) &&
           std::ranges::equal(views, specs, HasFeatures, {},
                              &ArraySpec::features);
  };
  const Chain& chain = step->chain;
  return are(step->inputs, chain.inputs, inputs, 0) &&
                 are(step->outputs, chain.outputs, outputs, inputs.size())
             ? &chain
             : nullptr;
}

// The result has an entry for each input, unless there are no maps at all.
std::vector<IndexArray> ImportMaps(const Context& context, const Graph& graph,
                                   const Plan& plan,
                                   std::span<const TensorView> inputs) {
  std::vector<IndexArray> maps(plan.maps.empty() ? 0 : inputs.size());
  for (const auto& [map, table] : plan.maps) {
    const ArraySpec& spec = plan.arrays[map];
    maps[map] =
        ImportMap(context, graph, spec.axis, inputs[map], spec.name,
                  {0, inputs[table].shape()[0],
                   Concat("the number of rows of ", plan.arrays[table].name)});
  }
  return maps;
}

class Runner {
 public:
  Runner(const Context& context, const Graph& graph, const Plan& plan,
         std::span<const TensorView> inputs,
         std::span<const TensorView> outputs, std::span<const IndexArray> maps)
      : context_(context),
        graph_(graph),
        plan_(plan),
        kernels_(KernelsOn(graph)),
        inputs_(inputs),
        arrays_(plan.arrays.size()),
        temporaries_(plan.arrays.size() - inputs.size() - outputs.size()),
        maps_(maps) {
    for (size_t i = 0; i < inputs.size(); ++i) arrays_[i] = &inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i)
      arrays_[inputs.size() + i] = &outputs[i];
  }

  void Run() {
    const size_t first = plan_.num_inputs + plan_.num_outputs;
    for (const Plan::Step& step : plan_.steps) {
      for (const int array : step.creates) {
        const ArraySpec& spec = plan_.arrays[array];
        arrays_[array] = &temporaries_[array - first].emplace(
            Empty(ShapeOf(spec), spec.dtype));
      }
      std::visit([&](const auto& work) { Do(work); }, step.work);
      for (const int array : step.releases) temporaries_[array - first].reset();
    }
  }

 private:
  Shape ShapeOf(const ArraySpec& spec) const {
    return FullShape(graph_, spec, plan_.inputs(), inputs_);
  }

  Array Empty(Shape shape, DType dtype) const {
    return Array::Empty(std::move(shape), dtype, graph_.device(), context_);
  }

  void Do(const ChainStep& step) const {
    std::vector<std::pair<Array, const TensorView*>> copies;
    const auto views = [&](const std::vector<int>& arrays,
                           const std::vector<ArraySpec>& specs, bool reads) {
      std::vector<TensorView> result;
      result.reserve(arrays.size());
      for (size_t i = 0; i < arrays.size(); ++i) {
        const TensorView* view = arrays_[arrays[i]];
        // The loops take any layout of features, but not of winners.
        const bool is_winners = specs[i].kind == ArrayKind::kWinners;
        if (!is_winners && HasFeatures(*view, specs[i].features)) {
          result.push_back(*view);
          continue;
        }
        if (!view->IsContiguous(is_winners ? 0 : 1)) {
          const Array& copy =
              copies
                  .emplace_back(Empty(view->shape(), view->dtype()),
                                reads ? nullptr : view)
                  .first;
          if (reads) CopyElements(context_, *view, copy);
          view = &copy;
        }
        result.push_back(WithFeatures(*view, specs[i].features));
      }
      return result;
    };
    kernels_.evaluate(context_, graph_.topology(), step.chain,
                      views(step.inputs, step.chain.inputs, true),
                      views(step.outputs, step.chain.outputs, false));
    for (const auto& [copy, output] : copies) {
      if (output != nullptr) CopyElements(context_, copy, *output);
    }
  }

  void Do(const OtherProductsStep& step) const {
    constexpr size_t kHighestOrder = 16;  // Each order doubles the memory.
    if (step.inputs.size() > kHighestOrder) {
      Fail("prod has derivatives up to order ", kHighestOrder, ", but order ",
           step.inputs.size(), " was asked for");
    }
    std::vector<TensorView> inputs;
    inputs.reserve(step.inputs.size());
    for (const int array : step.inputs) inputs.push_back(*arrays_[array]);
    kernels_.multiply_other_messages(context_, graph_.topology(), inputs,
                                     *arrays_[step.output]);
  }

  void Do(const Pass& pass) const {
    const auto count = [&](Domain domain) -> int64_t {
      if (domain == kShared) return 1;
      return ShapeOf({"",
                      domain.axis,
                      {},
                      kFloat32,
                      ArrayKind::kFeatures,
                      domain.table})[0];
    };
    kernels_.run_pass(context_, graph_.topology(), pass,
                      {plan_.wide_type, plan_.arrays, arrays_, maps_,
                       count(pass.items), count(pass.rows)});
  }

  const Context& context_;
  const Graph& graph_;
  const Plan& plan_;
  const DeviceKernels& kernels_;
  std::span<const TensorView> inputs_;
  std::vector<const TensorView*> arrays_;
  std::vector<std::optional<Array>> temporaries_;
  std::span<const IndexArray> maps_;
};

}  // namespace

void RunPlan(const Context& context, const Graph& graph, const Plan& plan,
             std::span<const TensorView> inputs,
             std::span<const TensorView> outputs) {
  CheckArguments(graph, plan.inputs(), inputs, plan.outputs(), outputs);
  if (const Chain* chain = ChainOnArguments(plan, inputs, outputs)) {
    return KernelsOn(graph).evaluate(context, graph.topology(), *chain, inputs,
                                     outputs);
  }
  const std::vector<IndexArray> maps = ImportMaps(context, graph, plan, inputs);
  const auto run = [&](const Context& own) {
    Runner(own, graph, plan, inputs, outputs, maps).Run();
  };
  if (graph.device().is_cpu()) return run(context);
  Gpu<GpuRuntime>().with_one_allocation(context, graph.device(),
                                        std::cref(run));
}

}  // namespace edgefold::internal
