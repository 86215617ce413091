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

// A graph as the kernels see it: one CSR for each axis that has been reduced
// to, each built on first need and kept; or, on a GPU, its GpuImage. Copies
// share them.
class Topology {
  struct Shared;

 public:
  using Weak = std::weak_ptr<const Shared>;

  // Takes ids, already checked, in edge order.
  Topology(const Context& context, const PerAxis<int64_t>& counts,
           IndexView src, IndexView dst, IndexView label = {},
           Device device = {});

  explicit Topology(GraphImage image);
  explicit Topology(GpuImage image);

  Device device() const { return device_; }

  Topology Reversed() const;
  bool reversed() const { return reversed_; }

  // These leave out whether the graph is reversed. `words` is the array of
  // whichever image it has.
  const Array& words() const;
  const PerAxis<int64_t>& stored_counts() const;
  GraphKey key() const;
  const GpuImage& gpu_image() const;
  Weak weak() const { return shared_; }
  static std::optional<Topology> Lock(const Weak& weak);

  RelabelCache& relabel_cache() const;

  int64_t Count(Axis axis) const;

  // The image's name for one of this graph's axes.
  Axis Stored(Axis axis) const;

  // On the CPU, the edges grouped by `axis`. For kEdge that is any order, at no
  // cost.
  const Csr& GroupedBy(const Context& context, Axis axis) const;

  // The id on `axis` of the edge at each position of one of this graph's CSRs.
  IndexView Ids(const Context& context, const Csr& csr, Axis axis) const {
    return csr.Ids(context, Stored(axis));
  }

  // The axis by which one of this graph's CSRs is grouped.
  Axis RowsOf(const Csr& csr) const { return Stored(csr.axis()); }

  // The id on `axis` of each edge, in edge order, on the host.
  IndexArray IdsByEdge(const Context& context, Axis axis) const;
  // The same as int32, on the graph's GPU.
  Array IdsByEdgeOnGpu(const Context& context, Axis axis) const;

 private:
  explicit Topology(std::shared_ptr<const Shared> shared);

  std::shared_ptr<const Shared> shared_;
  Device device_;
  bool reversed_ = false;
};

// A GPU's graphs are known by their address, as the host cannot read a key.
GraphKey KeyOfGpuImage(const TensorView& words);

// For messages: "source nodes".
std::string_view PluralName(Axis axis);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_TOPOLOGY_H_
