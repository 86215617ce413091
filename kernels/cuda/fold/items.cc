#include "kernels/cuda/fold/items.h"

#include "kernels/cuda/device/operands.h"
#include "kernels/message/table_order.h"

namespace edgefold::internal::cuda {

Items::Items(const Queue& queue, const Topology& graph, const Pass& pass,
             const PassArguments& arguments)
    : queue_(queue) {
  const bool on_edges = pass.items == kEdges;
  const bool by_table = pass.rows.table >= 0;
  const Operands csr(
      queue, graph,
      pass.row_lookup < 0 || by_table ? Axis::kEdge : pass.rows.axis);
  if (on_edges && !by_table) {
    rows_ = csr.rows();
  } else {
    rows_.edges = static_cast<int32_t>(arguments.num_items);
  }
  if (by_table) {
    GroupByTable(arguments.maps[pass.lookups[pass.row_lookup].map],
                 arguments.num_rows);
  }
  const auto ids = [&](Axis axis) -> const int32_t* {
    if (!on_edges || (by_table && axis == Axis::kEdge)) return nullptr;
    if (!by_table) return csr.IdsUnlessInOrder(axis);
    return kept_.emplace_back(graph.IdsByEdgeOnGpu(queue.context(), axis))
        .data<int32_t>();
  };
  own_.ids = ids(Axis::kEdge);
  for (const auto& [via, map] : pass.lookups) {
    by_lookup_.push_back(
        {own_.order, ids(via),
         map < 0 ? nullptr
                 : Upload(arguments.maps[map].view(), graph.Count(via))});
  }
}

// The map is on the host already, where it was checked.
void Items::GroupByTable(const IndexArray& map, int64_t num_rows) {
  const int64_t count = rows_.edges;
  GpuImage::Length(
      {{num_rows, 0, count, 0}});  // Throws if ids would overflow int32.
  std::vector<int32_t> offsets;
  std::vector<int32_t> items;
  std::vector<int32_t> rows;
  if (!queue_.is_rehearsal()) {
    const TableOrder sorted = OrderByTable(map.view(), count, num_rows);
    offsets.assign(sorted.offsets.begin(), sorted.offsets.end());
    items.resize(count);
    rows.resize(count);
    for (int32_t position = 0; position < offsets.back(); ++position) {
      items[position] = static_cast<int32_t>(sorted.items[position]);
      rows[position] = static_cast<int32_t>(map[items[position]]);
    }
  }
  rows_.offsets = Upload({offsets.data()}, num_rows + 1);
  rows_.ids = Upload({rows.data()}, count);
  rows_.count = static_cast<int32_t>(num_rows);
  rows_.has_hubs = true;
  own_.order = Upload({items.data()}, count);
}

const int32_t* Items::Upload(IndexView ids, int64_t size) {
  const Array& uploaded = kept_.emplace_back(queue_.Empty({size}, kInt32));
  if (queue_.is_rehearsal() || size == 0) return uploaded.data<int32_t>();
  std::vector<int32_t> narrowed(ids.narrow == nullptr ? size : 0);
  for (int64_t i = 0; i < std::ssize(narrowed); ++i)
    narrowed[i] = static_cast<int32_t>(ids[i]);
  queue_.Transfer(
      TensorView(narrowed.empty() ? ids.narrow : narrowed.data(), {size}),
      uploaded);
  return uploaded.data<int32_t>();
}

}  // namespace edgefold::internal::cuda
