#include "kernels/mpi/collective.h"

#include <algorithm>
#include <functional>
#include <new>

#include "kernels/runtime/memory.h"

namespace edgefold::internal {
namespace {

constexpr std::string_view kNoMemory = "no memory for its part: ";

// A whole model's description is long, so this shows the part around
// `position`.
std::string Excerpt(std::string_view text, size_t position) {
  constexpr size_t kReach = 300;
  const auto character_start = [&](size_t i) {
    while (i < text.size() && (text[i] & 0xC0) == 0x80) ++i;
    return std::min(i, text.size());
  };
  const size_t begin = character_start(position - std::min(position, kReach));
  const size_t end = character_start(position + kReach);
  return Concat(begin > 0 ? "..." : "", text.substr(begin, end - begin),
                end < text.size() ? "..." : "");
}

}  // namespace

Collective::Collective(const mpi::Communicator& comm,
                       std::string_view description, std::string_view details)
    : channel_(comm.channel()), lock_(channel_.Lock()) {
  const std::hash<std::string_view> hash;
  const auto agree = channel_.AllGave({hash(description), hash(details)});
  details_agree_ = agree[1];
  if (agree[0]) return;
  const std::vector<std::string> all = AllGatherBytes(description);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].starts_with(kNoMemory)) {
      Fail<OutOfMemory>("rank ", rank, " has ", all[rank]);
    }
  }
  const auto other = std::ranges::find_if(
      all, [&](const std::string& text) { return text != all[0]; });
  if (other == all.end()) Fail("the ranks run different builds of edgefold");
  const size_t position =
      std::ranges::mismatch(all[0], *other).in1 - all[0].begin();
  Fail("every rank must make the same call, but rank 0 has [",
       Excerpt(all[0], position), "] and rank ", other - all.begin(), " has [",
       Excerpt(*other, position), "]");
}

std::vector<std::string> Collective::AllGatherBytes(
    std::string_view own) const {
  std::vector<std::string> all;
  for (const size_t length : AllGather(own.size())) all.emplace_back(length, 0);
  all[rank()] = own;
  Transfers transfers(channel_);
  for (int root = 0; root < size(); ++root) {
    transfers.Broadcast(root, all[root].data(), std::ssize(all[root]));
  }
  transfers.Wait();
  return all;
}

void RefuseCollective(const mpi::Communicator& comm, std::string_view cause,
                      bool out_of_memory) {
  const Collective refusal(
      comm, Concat(out_of_memory ? kNoMemory : "an error: ", cause));
}

void RefuseCollective(const mpi::Communicator& comm,
                      const std::exception& error) {
  RefuseCollective(comm, error.what(),
                   dynamic_cast<const std::bad_alloc*>(&error) != nullptr);
}

std::string LayoutString(DType dtype, const Shape& shape) {
  return Concat(dtype.name(), " of shape ", ShapeString(shape));
}

}  // namespace edgefold::internal
