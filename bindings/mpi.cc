#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "autograd/mpi/functions.h"
#include "autograd/mpi/gradient_reducer.h"
#include "autograd/mpi/overlapped_function.h"
#include "autograd/mpi/pinned_function.h"
#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/gradient_views.h"
#include "bindings/module.h"
#include "kernels/mpi/channel.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/job.h"
#include "kernels/mpi/launcher.h"
#include "kernels/mpi/library.h"
#include "kernels/mpi/partition.h"
#include "kernels/mpi/process_token.h"
#include "kernels/mpi/transfers.h"
#include "kernels/system/local_ranks.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::Function;
using internal::ParseDType;
using internal::SourceOrder;
using mpi::Communicator;
using mpi::Partition;

std::shared_ptr<Function> Allreduce(const Communicator& comm,
                                    std::string purpose, std::string_view op,
                                    Shape shape, std::string_view dtype) {
  return Bindable(internal::MakeAllreduce(
      comm, std::move(purpose), internal::ParseReducer(op), std::move(shape),
      ParseDType(dtype, "x")));
}

std::shared_ptr<Function> Broadcast(const Communicator& comm,
                                    std::string purpose, int root, Shape shape,
                                    std::string_view dtype) {
  return Bindable(internal::MakeBroadcast(comm, std::move(purpose), root,
                                          std::move(shape),
                                          ParseDType(dtype, "an array")));
}

std::shared_ptr<Function> Exchange(const Partition& partition,
                                   std::string purpose,
                                   const internal::ArraySpec& spec) {
  return Bindable(internal::MakeExchange(partition.halo(), std::move(purpose),
                                         spec.features, spec.dtype));
}

std::shared_ptr<Function> Overlapped(const Partition& partition,
                                     const Function& kernel) {
  return Bindable(
      internal::MakeOverlapped(partition, kernel.shared_from_this()));
}

std::shared_ptr<Function> Pinned(const Partition& partition,
                                 const Function& kernel) {
  return Bindable(internal::MakePinned(partition, kernel.shared_from_this()));
}

std::optional<std::pair<int, int>> LaunchedPlace() {
  internal::CheckCopiesCanJoin();
  const std::optional<internal::Place> place = internal::LaunchedPlace();
  if (!place) return std::nullopt;
  return std::pair(place->rank, place->size);
}

py::list AllGatherBytes(const Communicator& comm, std::string_view description,
                        std::string_view own) {
  std::vector<std::string> all;
  {
    const ReleasedGil unlocked;
    all = internal::Collective(comm, description).AllGatherBytes(own);
  }
  py::list results;
  for (const std::string& bytes : all) results.append(py::bytes(bytes));
  return results;
}

// The new arrays, each with its gradient's position.
std::vector<std::pair<size_t, Array>> ReduceGradients(
    const Communicator& comm, std::string_view op, std::string model,
    const GradientViews& gradients, double weight, bool in_place) {
  const ReleasedGil unlocked;
  const mpi::GradientReducer reducer(comm, internal::ParseReducer(op),
                                     std::move(model));
  auto results = in_place ? reducer.ReduceInPlace(gradients.views, weight)
                          : reducer.Reduce(gradients.views, weight);
  std::vector<std::pair<size_t, Array>> placed;
  for (size_t i = 0; i < results.size(); ++i) {
    if (auto& result = results[i]) placed.emplace_back(i, std::move(*result));
  }
  return placed;
}

Partition PartitionEdges(const Communicator& comm, const py::list& ends,
                         int64_t num_nodes) {
  const ImportedArrays ids(ends);
  const ReleasedGil unlocked;
  return Partition::FromEdges(SourceOrder::kById, comm, ids.views.at(0),
                              ids.views.at(1), num_nodes);
}

// Python may write to what it is given.
template <const Array& (Partition::*Ids)() const>
Array CopyOf(const Partition& partition) {
  const Array& ids = (partition.*Ids)();
  Array copy = Array::Empty(ids.shape(), kInt64);
  std::copy_n(ids.data<int64_t>(), ids.size(), copy.data<int64_t>());
  return copy;
}

void BindCommunicator(py::module_& module) {
  const py::call_guard<ReleasedGil> unlocked;
  py::class_<Communicator>(module, "Communicator")
      .def_static("world", &Communicator::World, unlocked)
      .def_static("alone",
                  [] { return Communicator(internal::Channel::Alone()); })
      .def_static(
          "of_handle",
          [](uintptr_t handle) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return Communicator::From(reinterpret_cast<MPI_Comm>(handle));
          },
          unlocked)
      .def_property_readonly("rank", &Communicator::rank)
      .def_property_readonly("size", &Communicator::size)
      .def_property_readonly(
          "id", [](const Communicator& self) { return self.channel().id(); })
      .def_property_readonly("bytes_sent",
                             [](const Communicator& self) {
                               return self.channel().bytes_sent.load();
                             })
      .def(
          "agree",
          [](const Communicator& self, std::string_view description) {
            const internal::Collective agreement(self, description);
          },
          unlocked)
      .def("refuse",
           py::overload_cast<const Communicator&, std::string_view, bool>(
               &internal::RefuseCollective),
           unlocked)
      .def("allgather", &AllGatherBytes)
      .def("allreduce_function", &Allreduce)
      .def("broadcast_function", &Broadcast)
      .def("reduce_gradients", &ReduceGradients)
      .def(
          "partition",
          [](const Communicator& self, const Graph& graph) {
            return Partition::FromGraph(SourceOrder::kById, self, graph);
          },
          unlocked)
      .def("partition_edges", &PartitionEdges);
}

}  // namespace

void BindMpi(py::module_& module) {
  py::class_<GradientViews>(module, "GradientViews")
      .def(py::init(&GradientViews::Import))
      .def_static("borrow", &GradientViews::Borrow);
  BindCommunicator(module);
  py::class_<Partition>(module, "Partition")
      .def("local_graph", &Partition::local_graph)
      .def("node_ids", &CopyOf<&Partition::node_ids>)
      .def("edge_ids", &CopyOf<&Partition::edge_ids>)
      .def("source_ids", &CopyOf<&Partition::source_ids>)
      .def("out_degrees", &CopyOf<&Partition::out_degrees>)
      .def("exchange_function", &Exchange)
      .def("overlapped_function", &Overlapped)
      .def("pinned_function", &Pinned);
  module.def("cpus_of_rank", &internal::CpusOfRank);
  module.def("claim_rank", &internal::ClaimRank);
  module.def("become_worker", &internal::BecomeWorker);
  module.def("launched_place", &LaunchedPlace);
  module.def("wrappers", &internal::Wrappers);
  module.def("process_token", &internal::ProcessToken);
  module.def("set_mpi_prefixes", &internal::SetMpiPrefixes);
  module.def("set_mpi_chunk_limit", &internal::SetChunkLimitForTest);
  module.def("abort_mpi_job", &internal::AbortJob);
}

}  // namespace edgefold::bindings
