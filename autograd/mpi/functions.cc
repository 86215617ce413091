#include "autograd/mpi/functions.h"

#include <span>
#include <utility>
#include <vector>

#include "autograd/mpi/name.h"
#include "kernels/errors.h"
#include "kernels/mpi/channel.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/collectives.h"
#include "kernels/mpi/combine.h"

namespace edgefold::internal {
namespace {

// A collective that is a linear map of one array.
class LinearCollective : public SpecifiedFunction {
 public:
  LinearCollective(mpi::Communicator comm, std::string purpose,
                   const ArraySpec& input, const ArraySpec& output)
      : SpecifiedFunction({input}, {output}),
        comm_(std::move(comm)),
        purpose_(std::move(purpose)) {}

  bool ordered() const override { return true; }

  void ForwardInto(const Context& context, const Graph& /*graph*/,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const final {
    if (inputs.size() != 1 || outputs.size() != 1) {
      Fail("a collective has one input and one output");
    }
    Run(context, inputs[0], outputs[0]);
  }

  Values Jvp(Backend& backend, const Values& /*primals*/,
             const Values& tangents) const final {
    return backend.Apply(Derivative(), {tangents.at(0)});
  }

  Values Vjp(Backend& backend, const Values& /*primals*/,
             const Values& cotangents,
             const std::vector<bool>& wanted) const final {
    if (!wanted.at(0)) return Values(1);
    return backend.Apply(Transpose(), {cotangents.at(0)});
  }

 protected:
  const mpi::Communicator& comm() const { return comm_; }
  const std::string& purpose() const { return purpose_; }
  const ArraySpec& input() const { return inputs()[0]; }

 private:
  virtual void Run(const Context& context, const TensorView& x,
                   const TensorView& out) const = 0;
  virtual FunctionPtr Derivative() const { return shared_from_this(); }
  virtual FunctionPtr Transpose() const { return Derivative(); }
  void TellOtherRanks(const std::exception& error) const final {
    if (ordered()) RefuseCollective(comm_, error);
  }

  mpi::Communicator comm_;
  std::string purpose_;
};

// The derivative of a max or min over ranks. It throws only when it runs, so a
// maximum can still be taken, and logged, while a gradient is being recorded.
class NoDerivative final : public LinearCollective {
 public:
  using LinearCollective::LinearCollective;

  // It is unordered so that a compiler can drop it if it is unused.
  bool ordered() const override { return false; }

 private:
  std::string Name() const override {
    return NameInThisProcess("no_derivative on ", comm().channel().id());
  }
  void Run(const Context& /*context*/, const TensorView& /*x*/,
           const TensorView& /*out*/) const override {
    Fail("a max or min over ranks has no derivative; detach its argument");
  }
};

class AllreduceFunction final : public LinearCollective {
 public:
  AllreduceFunction(mpi::Communicator comm, std::string purpose,
                    Reducer reducer, const ArraySpec& x)
      : LinearCollective(std::move(comm), std::move(purpose), x, x),
        reducer_(reducer) {}

 private:
  std::string Name() const override {
    return NameInThisProcess("allreduce ", static_cast<int>(reducer_), " on ",
                             comm().channel().id(), " for ", purpose());
  }
  void Run(const Context& context, const TensorView& x,
           const TensorView& out) const override {
    Allreduce(comm(), purpose(), reducer_, x, out, context);
  }
  FunctionPtr Derivative() const override {
    if (reducer_ == Reducer::kSum || reducer_ == Reducer::kMean) {
      return shared_from_this();
    }
    return std::make_shared<NoDerivative>(comm(), "", input(), input());
  }

  Reducer reducer_;
};

class BroadcastFunction final : public LinearCollective {
 public:
  BroadcastFunction(mpi::Communicator comm, std::string purpose, int root,
                    bool transposed, const ArraySpec& x)
      : LinearCollective(std::move(comm), std::move(purpose), x, x),
        root_(root),
        transposed_(transposed) {}

 private:
  std::string Name() const override {
    return NameInThisProcess(transposed_ ? "sum_to " : "broadcast ", root_,
                             " on ", comm().channel().id(), " for ", purpose());
  }
  void Run(const Context& context, const TensorView& x,
           const TensorView& out) const override {
    (transposed_ ? SumToRoot : Broadcast)(comm(), purpose(), root_, x, out,
                                          context);
  }
  FunctionPtr Transpose() const override {
    return std::make_shared<BroadcastFunction>(comm(), purpose(), root_,
                                               !transposed_, input());
  }

  int root_;
  bool transposed_;
};

class ExchangeFunction final : public LinearCollective {
 public:
  ExchangeFunction(std::shared_ptr<const Halo> halo, std::string purpose,
                   bool reversed, const Shape& features, DType dtype)
      : LinearCollective(
            halo->communicator(), std::move(purpose),
            {"node data", reversed ? Axis::kSrc : Axis::kDst, features, dtype},
            {"out", reversed ? Axis::kDst : Axis::kSrc, features, dtype}),
        halo_(std::move(halo)),
        reversed_(reversed) {}

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return std::make_shared<ExchangeFunction>(
        halo_, purpose(), reversed_, WithSamples(input(), size).features,
        input().dtype);
  }

 private:
  std::string Name() const override {
    return NameInThisProcess(reversed_ ? "reverse_exchange " : "exchange ",
                             halo_->id(), " for ", purpose());
  }
  void Run(const Context& context, const TensorView& x,
           const TensorView& out) const override {
    if (reversed_) return halo_->Scatter(purpose(), x, out, context);
    halo_->Gather(purpose(), x, out, context);
  }
  FunctionPtr Transpose() const override {
    return std::make_shared<ExchangeFunction>(halo_, purpose(), !reversed_,
                                              input().features, input().dtype);
  }

  std::shared_ptr<const Halo> halo_;
  bool reversed_;
};

}  // namespace

FunctionPtr MakeAllreduce(const mpi::Communicator& comm, std::string purpose,
                          Reducer reducer, Shape shape, DType dtype) {
  CheckCombinable(reducer, dtype);
  return std::make_shared<AllreduceFunction>(
      comm, std::move(purpose), reducer,
      ArraySpec{"x", Axis::kNone, std::move(shape), dtype});
}

FunctionPtr MakeBroadcast(const mpi::Communicator& comm, std::string purpose,
                          int root, Shape shape, DType dtype) {
  CheckRoot(comm, root);
  return std::make_shared<BroadcastFunction>(
      comm, std::move(purpose), root, false,
      ArraySpec{"x", Axis::kNone, std::move(shape), dtype});
}

FunctionPtr MakeExchange(std::shared_ptr<const Halo> halo, std::string purpose,
                         const Shape& features, DType dtype) {
  return std::make_shared<ExchangeFunction>(std::move(halo), std::move(purpose),
                                            false, features, dtype);
}

}  // namespace edgefold::internal
