#include "autograd/mpi/eager.h"

#include <any>
#include <cstdint>
#include <vector>

#include "autograd/eager_backend.h"
#include "autograd/mpi/functions.h"
#include "kernels/message/array_spec.h"
#include "kernels/mpi/collective.h"

namespace edgefold::eager {
namespace {

Variable Run(const internal::FunctionPtr& function, const Graph& graph,
             const Variable& x, const Context& context) {
  return std::any_cast<Variable>(
      internal::EagerBackend(graph, context).Apply(function, {x})[0]);
}

}  // namespace

Variable Allreduce(const mpi::Communicator& comm, Reducer reducer,
                   const Variable& x, const Context& context) {
  const auto function = internal::CheckBeforeCollective(comm, [&] {
    return internal::MakeAllreduce(comm, "allreduce", reducer,
                                   x.value().shape(), x.value().dtype());
  });
  const std::vector<int64_t> none;
  // The graph gives the result only its device.
  const Graph graph = Graph::FromEdges(none, none, 0, 0)
                          .To(internal::DeviceOf(x.value()), context);
  return Run(function, graph, x, context);
}

Variable GatherSources(const mpi::Partition& partition, const Variable& x,
                       const Context& context) {
  const internal::ArraySpec spec =
      internal::CheckBeforeCollective(partition.halo()->communicator(), [&] {
        internal::CheckDevice(x.value(), partition.local_graph().device(), "x");
        return internal::DescribeFeatures("x", Target::kDst, x.value().shape(),
                                          x.value().dtype());
      });
  return Run(internal::MakeExchange(partition.halo(), "a kernel", spec.features,
                                    spec.dtype),
             partition.local_graph(), x, context);
}

}  // namespace edgefold::eager
