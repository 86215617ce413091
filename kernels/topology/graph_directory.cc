#include "kernels/topology/graph_directory.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/runtime/split_mix.h"
#include "kernels/topology/graph_image.h"

namespace edgefold::internal {
namespace {

struct Key {
  // A hash of a sample of the image. It only narrows the search: images that
  // have the same one are still compared. On a GPU, it is the device's number.
  uint64_t fingerprint;
  uintptr_t address;

  friend auto operator<=>(const Key&, const Key&) = default;
};

Key KeyOf(const TensorView& image) {
  constexpr int64_t kSamples = 64;
  const auto address = reinterpret_cast<uintptr_t>(image.data());
  if (const Device device = DeviceOf(image, "graph"); !device.is_cpu())
    return {static_cast<uint64_t>(device.index()), address};
  // An odd step does not keep landing on the zero halves of the offsets.
  const int64_t step = image.size() / kSamples | 1;
  uint64_t hash = image.size();
  for (int64_t i = 0; i < image.size(); i += step)
    hash = SplitMix::At(hash, image.data<uint32_t>()[i]);
  return {hash, address};
}

bool HasImage(const Context& context, const Topology& graph,
              const TensorView& image) {
  constexpr int64_t kWordsPerTask = 1 << 16;
  const Array& own = graph.words();
  if (!graph.device().is_cpu() || own.size() != image.size()) return false;
  std::atomic<bool> is_same = true;
  context.ParallelRanges(
      own.size(), kWordsPerTask, [&](int64_t begin, int64_t end) {
        if (is_same && std::memcmp(own.data<int32_t>() + begin,
                                   image.data<int32_t>() + begin,
                                   (end - begin) * sizeof(int32_t)) != 0) {
          is_same = false;
        }
      });
  return is_same;
}

class Directory {
 public:
  // Never destroyed: a compiled program may still be running at exit.
  static Directory& Get() {
    static auto* const directory = new Directory();
    return *directory;
  }

  void List(const Topology& graph) {
    const Key key = KeyOf(graph.words());
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    // Sweeping only once the map has doubled costs a constant for each graph.
    if (listed_.size() >= sweep_at_) {
      std::erase_if(listed_,
                    [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * listed_.size() + 16;
    }
    Topology::Weak& entry = listed_[key];
    if (entry.expired()) entry = graph.weak();
  }

  void Keep(const Topology& graph) {
    constexpr size_t kFewest = 2;
    constexpr size_t kMost = 16;
    constexpr int64_t kMostWords = 16 << 20;
    std::list<Topology> dropped;  // Freed once the lock is released.
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    const auto same = std::ranges::find_if(kept_, [&](const Topology& kept) {
      return kept.words().data() == graph.words().data();
    });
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

  std::list<Topology> TakeKept() {
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    return std::exchange(kept_, {});
  }

  std::optional<Topology> Find(const Key& key) {
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    const auto entry = listed_.find(key);
    return entry == listed_.end() ? std::nullopt
                                  : Topology::Lock(entry->second);
  }

  // Returns the next live graph with the cursor's fingerprint, and moves the
  // cursor to it.
  std::optional<Topology> Next(Key& cursor) {
    const std::scoped_lock lock(ForkSafeMutex<Directory>());
    auto entry = listed_.upper_bound(cursor);
    while (entry != listed_.end() &&
           entry->first.fingerprint == cursor.fingerprint) {
      cursor = entry->first;
      if (auto graph = Topology::Lock(entry->second)) return graph;
      entry = listed_.erase(entry);
    }
    return std::nullopt;
  }

 private:
  std::map<Key, Topology::Weak> listed_;
  size_t sweep_at_ = 0;
  std::list<Topology> kept_;  // The newest first.
};

}  // namespace

void ListGraph(const Topology& graph) { Directory::Get().List(graph); }

void ListAndKeepGraph(const Topology& graph) {
  Directory::Get().List(graph);
  Directory::Get().Keep(graph);
}

void DropKeptGraphs() { Directory::Get().TakeKept(); }

Topology FindGraph(const Context& context, const Array& image,
                   const PerAxis<int64_t>& counts) {
  const bool on_cpu = DeviceOf(image, "graph").is_cpu();
  if (on_cpu) GraphImage::CheckHeader(image, counts);
  const Key key = KeyOf(image);
  const std::optional<Topology> owner = Directory::Get().Find(key);
  if (owner && owner->stored_counts().values == counts.values) return *owner;
  if (!on_cpu) return Topology(GpuImage(image, counts));
  Key cursor{key.fingerprint, 0};
  while (const std::optional<Topology> alike = Directory::Get().Next(cursor)) {
    if (HasImage(context, *alike, image)) return *alike;
  }
  const Array copy = Array::Empty(image.shape(), kInt32);
  std::memcpy(copy.data(), image.data(), image.size() * sizeof(int32_t));
  Topology graph(GraphImage::Adopt(copy, counts));
  ListAndKeepGraph(graph);
  return graph;
}

}  // namespace edgefold::internal
