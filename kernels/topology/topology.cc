#include "kernels/topology/topology.h"

#include <array>
#include <utility>
#include <variant>

#include "kernels/runtime/lazy.h"
#include "kernels/topology/gpu_graphs.h"
#include "kernels/topology/relabel.h"

namespace edgefold::internal {

namespace {

struct OnCpu {
  OnCpu(const Context& context, const PerAxis<int64_t>& counts, IndexView src,
        IndexView dst, IndexView label)
      : image(counts), by_dst(context, image, src, dst, label) {}
  explicit OnCpu(GraphImage filled) : image(std::move(filled)), by_dst(image) {}

  GraphImage image;
  Csr by_dst;
  PerAxis<Lazy<Csr>> regrouped;
};

GpuImage Upload(const Context& context, const PerAxis<int64_t>& counts,
                const PerAxis<IndexView>& ids, Device device) {
  GpuEdges edges;
  for (const Axis axis : {Axis::kSrc, Axis::kDst, Axis::kLabel}) {
    if (HasIds(counts, axis))
      edges.ends[axis].ids = ViewOfIds(ids[axis], counts[Axis::kEdge]);
  }
  return BuildCheckedOnGpu(context, device, counts, edges);
}

}  // namespace

struct Topology::Storage {
  template <class... Arguments>
  explicit Storage(Arguments&&... arguments)
      : stored(std::forward<Arguments>(arguments)...) {}

  const OnCpu& cpu() const { return std::get<OnCpu>(stored); }
  const GpuImage* gpu() const { return std::get_if<GpuImage>(&stored); }

  std::variant<OnCpu, GpuImage> stored;
  mutable std::array<RelabelCache, 2> relabelled;  // Unreversed, and reversed.
};

Topology::Topology(std::shared_ptr<const Storage> storage)
    : storage_(std::move(storage)), device_(DeviceOf(words())) {}

Topology::Topology(const Context& context, const PerAxis<int64_t>& counts,
                   IndexView src, IndexView dst, IndexView label, Device device)
    : Topology(device.is_cpu()
                   ? std::make_shared<Storage>(std::in_place_type<OnCpu>,
                                               context, counts, src, dst, label)
                   : std::make_shared<Storage>(Upload(
                         context, counts, {{src, dst, {}, label}}, device))) {}

Topology::Topology(GraphImage image)
    : Topology(std::make_shared<Storage>(std::in_place_type<OnCpu>,
                                         std::move(image))) {}

Topology::Topology(GpuImage image)
    : Topology(std::make_shared<Storage>(std::move(image))) {}

const Array& Topology::words() const {
  const GpuImage* gpu = storage_->gpu();
  return gpu != nullptr ? gpu->words() : storage_->cpu().image.words();
}

const PerAxis<int64_t>& Topology::stored_counts() const {
  const GpuImage* gpu = storage_->gpu();
  return gpu != nullptr ? gpu->counts() : storage_->cpu().by_dst.counts();
}

const GpuImage& Topology::gpu_image() const {
  return std::get<GpuImage>(storage_->stored);
}

std::optional<Topology> Topology::Lock(const Weak& weak) {
  std::shared_ptr<const Storage> storage = weak.lock();
  if (!storage) return std::nullopt;
  return Topology(std::move(storage));
}

RelabelCache& Topology::relabel_cache() const {
  return storage_->relabelled[reversed_ ? 1 : 0];
}

Topology Topology::Reversed() const {
  Topology reversed = *this;
  reversed.reversed_ = !reversed_;
  return reversed;
}

Axis Topology::Stored(Axis axis) const {
  if (reversed_ && axis == Axis::kSrc) return Axis::kDst;
  if (reversed_ && axis == Axis::kDst) return Axis::kSrc;
  return axis;
}

int64_t Topology::Count(Axis axis) const {
  return stored_counts()[Stored(axis)];
}

const Csr& Topology::GroupedBy(const Context& context, Axis axis) const {
  const Axis stored = Stored(axis);
  const OnCpu& cpu = storage_->cpu();
  if (stored == Axis::kDst || stored == Axis::kEdge) return cpu.by_dst;
  return cpu.regrouped[stored].Get(
      [&] { return Csr(context, cpu.by_dst, stored); });
}

Array Topology::IdsByEdgeOnGpu(const Context& context, Axis axis) const {
  Array ids = Array::Empty({Count(Axis::kEdge)}, kInt32, device_, context);
  Gpu<GpuGraphs>().write_ids_by_edge(context, *this, axis, ids);
  return ids;
}

IndexArray Topology::IdsByEdge(const Context& context, Axis axis) const {
  if (!device_.is_cpu()) {
    return ImportIds(context, IdsByEdgeOnGpu(context, axis), "the graph's ids",
                     {-1, Count(axis), "their count"});
  }
  return storage_->cpu().by_dst.ListIdsByEdge(context, Stored(axis));
}

std::string_view PluralName(Axis axis) {
  static constexpr PerAxis<std::string_view> kNames{
      {"source nodes", "destination nodes", "edges", "edge labels"}};
  return kNames[axis];
}

}  // namespace edgefold::internal
