#ifndef EDGEFOLD_KERNELS_TOPOLOGY_TOPOLOGY_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_TOPOLOGY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "kernels/context.h"
#include "kernels/device.h"
#include "kernels/topology/csr.h"
#include "kernels/topology/gpu_image.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

class RelabelCache;

// A graph as the kernels see it. On the CPU it has a CSR for each axis that a
// kernel has reduced to, built on first use. On a GPU it has a GpuImage. Copies
// share this storage, and so does the reversed graph.
class Topology {
  struct Storage;

 public:
  using Weak = std::weak_ptr<const Storage>;

  // The ids must be already checked, and in order of edge id. An edge whose
  // `dst` is -1 is padding (see padding.h), and its other ids are ignored.
  Topology(const Context& context, const PerAxis<int64_t>& counts,
           IndexView src, IndexView dst, IndexView label = {},
           Device device = {});

  explicit Topology(GraphImage image);
  explicit Topology(GpuImage image);

  Device device() const { return device_; }

  Topology Reversed() const;
  bool reversed() const { return reversed_; }

  // These describe the storage, and so ignore whether the graph is reversed.
  // words() is the array of its GraphImage or GpuImage.
  const Array& words() const;
  const PerAxis<int64_t>& stored_counts() const;
  const GpuImage& gpu_image() const;
  Weak weak() const { return storage_; }
  static std::optional<Topology> Lock(const Weak& weak);

  RelabelCache& relabel_cache() const;

  int64_t Count(Axis axis) const;

  // Returns the axis that stores `axis`: reversal exchanges kSrc and kDst.
  Axis Stored(Axis axis) const;

  // Returns the CSR grouped by `axis`; for the CPU only. Pass kEdge if any
  // order will do, which never builds a new CSR.
  const Csr& GroupedBy(const Context& context, Axis axis) const;

  // The id on `axis` of the edge at each position of one of this graph's CSRs.
  IndexView Ids(const Context& context, const Csr& csr, Axis axis) const {
    return csr.Ids(context, Stored(axis));
  }

  // The axis by which one of this graph's CSRs is grouped.
  Axis RowsOf(const Csr& csr) const { return Stored(csr.axis()); }

  // The id on `axis` of each edge, in edge order, on the host. Padding has -1
  // on every axis, even on kEdge.
  IndexArray IdsByEdge(const Context& context, Axis axis) const;
  // The same as int32, on the graph's GPU.
  Array IdsByEdgeOnGpu(const Context& context, Axis axis) const;

 private:
  explicit Topology(std::shared_ptr<const Storage> storage);

  std::shared_ptr<const Storage> storage_;
  Device device_;
  bool reversed_ = false;
};

// Names an axis for error messages, such as "source nodes".
std::string_view PluralName(Axis axis);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_TOPOLOGY_H_
