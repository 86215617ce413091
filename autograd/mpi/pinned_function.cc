#include "autograd/mpi/pinned_function.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "autograd/mpi/name.h"
#include "kernels/mpi/halo.h"
#include "kernels/runtime/lazy.h"

namespace edgefold::internal {
namespace {

FunctionPtr Pin(int64_t partition, FunctionPtr kernel);

// Pins every Function that a derivative rule applies.
class PinningBackend final : public Backend {
 public:
  PinningBackend(int64_t partition, Backend& backend)
      : partition_(partition), backend_(backend) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override {
    return backend_.Apply(Pin(partition_, function), inputs);
  }
  Value Add(const Value& a, const Value& b) override {
    return backend_.Add(a, b);
  }

 private:
  int64_t partition_;
  Backend& backend_;
};

class PinnedFunction final : public Function {
 public:
  PinnedFunction(int64_t partition, FunctionPtr kernel)
      : partition_(partition), kernel_(std::move(kernel)) {}

  std::span<const ArraySpec> inputs() const override {
    return kernel_->inputs();
  }
  std::span<const ArraySpec> outputs() const override {
    return kernel_->outputs();
  }
  size_t num_results() const override { return kernel_->num_results(); }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    kernel_->ForwardInto(context, graph, inputs, outputs);
  }

  FunctionPtr WithResiduals() const override {
    const FunctionPtr full = kernel_->WithResiduals();
    if (full == kernel_) return shared_from_this();
    return with_residuals_.Get([&] { return Pin(partition_, full); });
  }

  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    PinningBackend pinning(partition_, backend);
    return kernel_->Jvp(pinning, primals, tangents);
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    PinningBackend pinning(partition_, backend);
    return kernel_->Vjp(pinning, primals, cotangents, wanted);
  }

  FunctionPtr Batched(const std::vector<bool>& batched,
                      int64_t size) const override {
    const FunctionPtr kernel = kernel_->Batched(batched, size);
    return kernel ? Pin(partition_, kernel) : nullptr;
  }

 private:
  std::string Name() const override {
    return NameInThisProcess("local ", partition_, " for ",
                             kernel_->Signature());
  }

  int64_t partition_;
  FunctionPtr kernel_;
  Lazy<FunctionPtr> with_residuals_;
};

FunctionPtr Pin(int64_t partition, FunctionPtr kernel) {
  return std::make_shared<PinnedFunction>(partition, std::move(kernel));
}

}  // namespace

FunctionPtr MakePinned(const mpi::Partition& partition, FunctionPtr kernel) {
  return Pin(partition.halo()->id(), std::move(kernel));
}

}  // namespace edgefold::internal
