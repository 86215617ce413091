#include "kernels/mpi/overlapped_sum.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <tuple>

#include "kernels/array.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/combine.h"
#include "kernels/mpi/host_staging.h"
#include "kernels/mpi/rows.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {
namespace {

Array EmptyRows(int64_t count, const TensorView& like) {
  Shape shape = like.shape();
  shape[0] = count;
  return Array::Empty(std::move(shape), like.dtype());
}

Array SelectedRows(const Context& context, const TensorView& view,
                   const std::vector<int64_t>& rows) {
  Array selected = EmptyRows(std::ssize(rows), view);
  PackRows(context, HostStaging(context).Read(view), RowBytes(view), rows,
           selected.data());
  return selected;
}

void AddToRows(const Context& context, const TensorView& addends,
               const std::vector<int64_t>& rows, std::byte* out) {
  const int64_t bytes = RowBytes(addends);
  context.ParallelRanges(std::ssize(rows), RowsPerTask(bytes),
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin; i < end; ++i) {
                             std::byte* row = out + rows[i] * bytes;
                             const std::array<const std::byte*, 2> terms{
                                 row, addends.data() + i * bytes};
                             Combine(Reducer::kSum, addends.dtype(), terms,
                                     bytes / addends.dtype().size(), 1, row);
                           }
                         });
}

}  // namespace

OverlappedSum::Split OverlappedSum::SplitEdges(const Context& context) const {
  const int64_t own = halo_->num_own();
  const int64_t edges = local_.num_edges();
  IndexArray src = local_.topology().IdsByEdge(context, Axis::kSrc);
  IndexArray dst = local_.topology().IdsByEdge(context, Axis::kDst);
  std::vector<int64_t> cut_edges;
  std::vector<int64_t> cut_src;
  std::vector<int64_t> cut_dst;
  // Number the own nodes first, and then the halo.
  std::vector<int64_t> numbers(halo_->num_sources());
  for (int64_t i = 0; i < halo_->num_sources(); ++i) {
    numbers[halo_->source_rows()[i]] = i;
  }
  for (int64_t edge = 0; edge < edges; ++edge) {
    src.Set(edge, numbers[src[edge]]);
    if (src[edge] < own) continue;
    cut_edges.push_back(edge);
    cut_src.push_back(src[edge] - own);
    cut_dst.push_back(dst[edge]);
    src.Set(edge, 0);
    dst.Set(edge, -1);  // In no row.
  }
  std::vector<int64_t> boundary = Distinct(cut_dst);
  for (int64_t& node : cut_dst) {
    node = std::ranges::lower_bound(boundary, node) - boundary.begin();
  }
  return {
      Graph(Topology(context, {{own, own, edges, 0}}, src.view(), dst.view())),
      Graph::FromEdges(cut_src, cut_dst, halo_->num_sources() - own,
                       std::ssize(boundary), context),
      std::move(boundary), std::move(cut_edges)};
}

void OverlappedSum::Run(std::string_view purpose, const Kernel& kernel,
                        bool reversed, const std::vector<TensorView>& inputs,
                        const TensorView& out, const Context& context) const {
  const mpi::Communicator& comm = halo_->communicator();
  HostStaging staging(context);
  const auto [edges, from, to] = CheckBeforeCollective(comm, [&] {
    return std::tuple(&split_.Get([&] { return SplitEdges(context); }),
                      staging.Read(inputs[0]), staging.Write(out));
  });
  const Split& split = *edges;
  std::vector<TensorView> within = inputs;
  const TensorView& x = within[0] =
      TensorView(const_cast<std::byte*>(from), out.dtype(), out.shape());
  const TensorView sums(to, out.dtype(), out.shape());
  const auto sum_within = [&](Transfers& transfers) {
    transfers.Poll();  // Lets the network start.
    kernel(reversed ? split.within.Reverse() : split.within, within, sums);
  };
  const auto sum_cut = [&](const Graph& graph, const Array& rows) {
    Array result = EmptyRows(graph.num_dst(), out);
    if (inputs.size() == 1) {
      kernel(graph, {rows}, result);
    } else {
      kernel(graph, {rows, SelectedRows(context, inputs[1], split.cut_edges)},
             result);
    }
    return result;
  };
  if (reversed) {
    const Array halo = CheckBeforeCollective(comm, [&] {
      return sum_cut(split.cut.Reverse(),
                     SelectedRows(context, x, split.boundary));
    });
    halo_->Return(purpose, halo.data(), sums, context, sum_within);
  } else {
    const Array halo = CheckBeforeCollective(
        comm, [&] { return EmptyRows(split.cut.num_src(), out); });
    halo_->Fetch(purpose, x, halo.data(), context, sum_within);
    AddToRows(context, sum_cut(split.cut, halo), split.boundary, sums.data());
  }
  staging.Commit();
}

}  // namespace edgefold::internal
