// Each public C++ name, as a program of the first release uses it. Lines may be
// added here, but never changed or removed.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "autograd/eager.h"
#include "autograd/eager_fold.h"
#include "autograd/mpi/eager.h"
#include "autograd/mpi/gradient_reducer.h"
#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/device.h"
#include "kernels/dtype.h"
#include "kernels/eigen.h"
#include "kernels/errors.h"
#include "kernels/fold.h"
#include "kernels/graph.h"
#include "kernels/mpi/collectives.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/partition.h"
#include "kernels/ops.h"
#include "kernels/reduce.h"
#include "kernels/sampling.h"
#include "kernels/tensor.h"

namespace edgefold::program {

template <class... Types>
void Take(const std::type_identity_t<Types>&... /*values*/) {}

static_assert(std::is_base_of_v<std::invalid_argument, TypeError>);
static_assert(std::is_base_of_v<TensorView, Array>);

void Names() {
  Take<Target, Target, Target>(Target::kSrc, Target::kDst, Target::kEdge);
  Take<std::vector<Op>>({Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kDot});
  Take<std::vector<Reducer>>({Reducer::kSum, Reducer::kMean, Reducer::kMax,
                              Reducer::kMin, Reducer::kProd, Reducer::kNone});
  Take<std::vector<DType>>({kFloat16, kBFloat16, kFloat32, kFloat64, kInt32,
                            kInt64, DTypeOf<Eigen::half>::kValue});
  Take<int64_t, bool, std::string>(kInt32.size(), kInt32.is_integer(),
                                   kInt32.name());
  Take<const char*>(SimdTarget());
}

void Running(const Context::Launcher& launcher,
             const Context::Allocator& allocator, void* stream) {
  SetNumThreads(GetNumThreads());
  Synchronize();
  const Device gpu = Device::Cuda(0);
  Take<bool, int, std::string, bool>(gpu.is_cpu(), gpu.index(), gpu.name(),
                                     gpu == Device());
  Take<std::vector<Context>>({Context(), Context(2), Context(2, launcher),
                              Context().WithStream(stream),
                              Context().WithStream(stream, allocator)});
  Take<int, void*>(Context().num_threads(), Context().stream());
}

void Arrays(float* data, const std::vector<int>& ids, DLManagedTensor* legacy,
            DLManagedTensorVersioned* versioned, const Context& context) {
  const TensorView view(data, Shape{2, 3}, {3, 1});
  Take<std::vector<TensorView>>(
      {ids, std::span(ids), legacy->dl_tensor, *versioned,
       TensorView(data, kFloat32, {2}, {1}, true), view.On(Device())});
  Take<float*, DType, DLDevice, bool>(view.data<float>(), view.dtype(),
                                      view.device(), view.read_only());
  Take<Shape, Shape, size_t, int64_t, bool>(view.shape(), view.strides(),
                                            view.ndim(), view.size(),
                                            view.IsContiguous());
  const Array array(view, std::shared_ptr<const void>());
  Take<std::vector<Array>>(
      {Array::Empty({2}, kFloat32),
       Array::Empty({2}, kFloat32, Device(), context),
       Array::FromDLPack(legacy), Array::FromDLPack(versioned),
       CopyTo(view, Device()), CopyTo(view, Device(), context)});
  Take<DLManagedTensorVersioned*, DLManagedTensor*>(array.ToDLPack(),
                                                    array.ToLegacyDLPack());
}

void Graphs(const TensorView& ids, const Graph& graph, const Context& context) {
  Take<std::vector<Graph>>(
      {Graph::FromEdges(ids, ids, 2, 3),
       Graph::FromEdges(ids, ids, 2, 3, context),
       Graph::FromCsr(ids, ids, 2, 3, Target::kSrc),
       Graph::FromCsr(ids, ids, 2, 3, Target::kDst, ids, context),
       graph.To(graph.device()), graph.To(Device(), context), graph.Reverse()});
  Take<int64_t, int64_t, int64_t>(graph.num_src(), graph.num_dst(),
                                  graph.num_edges());
  Take<std::vector<Array>>({graph.InDegrees(), graph.InDegrees(context),
                            graph.OutDegrees(), graph.OutDegrees(context)});
  Take<std::vector<std::pair<Array, Array>>>(
      {graph.Edges(), graph.Edges(context)});
  Take<std::vector<std::pair<Graph, Array>>>(
      {graph.SortEdges(), graph.SortEdges(context)});
}

void PaddedGraphs(const TensorView& ids, const TensorView& mask,
                  const Graph& graph, const Context& context) {
  Take<std::vector<Graph>>(
      {Graph::FromMaskedEdges(ids, ids, mask, 2, 3),
       Graph::FromMaskedEdges(ids, ids, mask, 2, 3, context),
       Graph::FromEdgeIndex(ids, 2, 3),
       Graph::FromEdgeIndex(ids, 2, 3, mask, context), graph.AddSelfLoops(),
       graph.AddSelfLoops(context)});
  Take<int64_t>(graph.num_nodes());
}

void Kernels(const Graph& graph, const TensorView& x, const Context& context) {
  const Operand mapped{.target = Target::kSrc, .data = x, .map = x};
  const OutputRows rows{.size = 2, .map = x};
  Take<std::vector<Array>>(
      {BinaryReduce(Reducer::kSum, Op::kMul, graph, {Target::kSrc, x}, mapped),
       BinaryReduce(Reducer::kSum, Op::kMul, graph, mapped, mapped, rows,
                    context),
       CopyReduce(Reducer::kSum, graph, mapped),
       CopyReduce(Reducer::kSum, graph, mapped, rows, context)});
  BinaryReduceInto(x, Reducer::kSum, Op::kMul, graph, mapped, mapped);
  BinaryReduceInto(x, Reducer::kSum, Op::kMul, graph, mapped, mapped, rows,
                   context);
  CopyReduceInto(x, Reducer::kSum, graph, mapped);
  CopyReduceInto(x, Reducer::kSum, graph, mapped, rows, context);
}

void Matrices(Eigen::MatrixXf& dense,
              const Eigen::SparseMatrix<float>& sparse) {
  Take<TensorView, TensorView, Graph>(View(dense), ViewValues(sparse),
                                      GraphFromSparse(sparse));
  Take<MatrixView<float>>(AsMatrix<float>(View(dense.transpose())));
}

void Derivatives(const Graph& graph, const Array& array,
                 const Context& context) {
  using eager::Variable;
  const Variable x =
      Variable::Parameter(array).WithTangent(Variable::Constant(array));
  const eager::Operand operand{Target::kSrc, x};
  Take<Array, bool, std::optional<Variable>>(x.value(), x.requires_grad(),
                                             x.tangent());
  Take<std::vector<Variable>>(
      {eager::BinaryReduce(Reducer::kSum, Op::kMul, graph, operand, operand),
       eager::BinaryReduce(Reducer::kSum, Op::kMul, graph, operand, operand, {},
                           context),
       eager::CopyReduce(Reducer::kSum, graph, operand),
       eager::CopyReduce(Reducer::kSum, graph, operand, {}, context)});
  Take<std::vector<Variable>>(eager::Grad(x, x, {x}));
}

void Messages(const Graph& graph, const TensorView& x, const eager::Variable& y,
              const Context& context) {
  const Message m = Src(x) + Dst(x, x) - Edge(x, x) * Shared(x) / 2;
  Take<Shape>(m.shape());
  Take<std::vector<Message>>(
      {-m,
       m.Abs(),
       m.Exp(),
       m.Log(),
       m.Sqrt(),
       m.Pow(2),
       m.Sin(),
       m.Cos(),
       m.Tanh(),
       m.Sigmoid(),
       m.Relu(),
       m.Silu(),
       m.Softplus(),
       m.Gelu(),
       m.Elu(),
       m.Elu(1),
       m.LeakyRelu(),
       m.LeakyRelu(0.2),
       m.Clip(0, std::nullopt),
       m.Maximum(m),
       m.Minimum(0),
       m.StopGradient(),
       m.Sum(),
       m.Sum(-1, true),
       m.Mean(),
       m.Mean(0, true),
       m.Softmax(),
       m.Softmax(0),
       m.Reshape({-1, 2}),
       m.Slice(0, 1, 2),
       m.Slice(0, 1, 2, 3),
       m.Matmul(m),
       m.EdgeSoftmax(),
       m.Dropout(0.5, 1),
       Concat({m, m}),
       Concat({m, m}, 0),
       Where(((m == 0) & (m != 1)) | ~(m < 2), m <= 3, (m > 4) * (m >= 5))});
  const std::vector<Reduction> both = {{FoldReducer::Variance(), m},
                                       {FoldReducer::StandardDeviation(), m}};
  Take<Array, Array, std::vector<Array>>(
      Fold(Reducer::kSum, graph, m), Fold(Reducer::kNone, graph, m, context),
      Fold(graph, both, context));
  const Message recorded =
      eager::Src(y) + eager::Dst(y, x) + eager::Edge(y) + eager::Shared(y);
  Take<eager::Variable, std::vector<eager::Variable>>(
      eager::Fold(Reducer::kSum, graph, recorded, context),
      eager::Fold(graph, both));
}

void Sampling(const Graph& graph, const Array& x, const Context& context) {
  const std::vector<SampledBlock> blocks =
      SampleNeighbors(graph, x, {5, -1}, 1);
  Take<Graph, Array, Array, Array>(blocks[0].graph, blocks[0].src_ids,
                                   blocks[0].dst_ids, blocks[0].edge_ids);
  SampleNeighbors(graph, x, {5}, 1, Replacement::kWith);
  SampleNeighbors(graph, x, {5}, 1, Replacement::kWithout, context);
}

void Ranks(ompi_communicator_t* handle, const Graph& graph, const Array& x,
           const Context& context) {
  const auto comm = mpi::Communicator::World();
  Take<mpi::Communicator, int, int>(mpi::Communicator::From(handle),
                                    comm.rank(), comm.size());
  mpi::Allreduce(comm, Reducer::kSum, x, x);
  mpi::Broadcast(comm, 0, x, x, context);
  const auto part = mpi::Partition::FromGraph(comm, graph).To(Device());
  Take<mpi::Partition, Graph>(mpi::Partition::FromEdges(comm, x, x, 2, context),
                              part.local_graph());
  Take<std::vector<Array>>({part.node_ids(), part.edge_ids(), part.source_ids(),
                            part.out_degrees(), part.GatherSources(x)});
  const std::vector<std::optional<TensorView>> gradients = {x};
  Take<std::vector<mpi::GradientReducer::Results>>(
      {mpi::GradientReducer(comm).Reduce(gradients),
       mpi::GradientReducer(comm, Reducer::kSum, "model")
           .ReduceInPlace(gradients, 2.0, context)});
  const auto variable = eager::Variable::Parameter(x);
  Take<eager::Variable, eager::Variable>(
      eager::Allreduce(comm, Reducer::kSum, variable),
      eager::GatherSources(part, variable, context));
}

}  // namespace edgefold::program

int main() { return 0; }
