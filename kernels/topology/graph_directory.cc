#include "kernels/topology/graph_directory.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/topology/graph_image.h"

namespace edgefold::internal {
namespace {

class Directory {
 public:
  // Never destroyed: a compiled program may still be running at exit.
  static Directory& Get() {
    static auto* const directory = new Directory();
    return *directory;
  }

  void List(const Topology& graph) {
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    // Sweeping only once the map has doubled costs a constant for each graph.
    if (listed_.size() >= sweep_at_) {
      std::erase_if(listed_,
                    [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * listed_.size() + 16;
    }
    Topology::Weak& entry = listed_[graph.key()];
    if (entry.expired()) entry = graph.weak();
  }

  void Keep(const Topology& graph) {
    constexpr size_t kFewest = 2;
    constexpr size_t kMost = 16;
    constexpr int64_t kMostWords = 16 << 20;
    std::list<Topology> dropped;  // Freed once the lock is released.
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    const auto same = std::ranges::find(
        kept_, graph.key(), [](const Topology& kept) { return kept.key(); });
    if (same != kept_.end()) dropped.splice(dropped.end(), kept_, same);
    kept_.push_front(graph);
    size_t count = 0;
    int64_t words = 0;
    for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
      words += kept->words().size();
      ++count;
      if (count > kMost || (count > kFewest && words > kMostWords)) {
        dropped.splice(dropped.end(), kept_, kept, kept_.end());
        break;
      }
    }
  }

  std::optional<Topology> Find(const GraphKey& key) {
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    const auto entry = listed_.find(key);
    return entry == listed_.end() ? std::nullopt
                                  : Topology::Lock(entry->second);
  }

 private:
  std::map<GraphKey, Topology::Weak> listed_;
  size_t sweep_at_ = 0;
  std::list<Topology> kept_;  // The newest first.
};

}  // namespace

void ListGraph(const Topology& graph) { Directory::Get().List(graph); }

void ListAndKeepGraph(const Topology& graph) {
  Directory::Get().List(graph);
  Directory::Get().Keep(graph);
}

Topology FindGraph(const Array& image, const PerAxis<int64_t>& counts) {
  const bool on_cpu = DeviceOf(image, "graph").is_cpu();
  const std::optional<Topology> listed = Directory::Get().Find(
      on_cpu ? GraphImage::KeyOf(image, counts) : KeyOfGpuImage(image));
  if (listed && listed->stored_counts().values == counts.values) return *listed;
  if (!on_cpu) return Topology(GpuImage(image, counts));
  const Array copy = Array::Empty(image.shape(), kInt32);
  std::memcpy(copy.data(), image.data(), image.size() * sizeof(int32_t));
  Topology graph(GraphImage::Adopt(copy, counts));
  ListAndKeepGraph(graph);
  return graph;
}

}  // namespace edgefold::internal
