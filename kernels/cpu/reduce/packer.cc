#include "kernels/cpu/reduce/packer.h"

#include <algorithm>
#include <span>
#include <utility>

namespace edgefold::internal::cpu {
namespace {

// Returns `out` with size 1 on each axis along which none of the terms varies.
Shape FeaturesOfSums(const std::vector<Term>& terms, Shape out) {
  for (size_t axis = 0; axis < out.size(); ++axis) {
    if (std::ranges::all_of(terms, [&](const Term& term) {
          return SizeFromRight(*term.features, axis) == 1;
        })) {
      out[out.size() - 1 - axis] = 1;
    }
  }
  return out;
}

// Whether a dot product has 2 or more heads, consecutive in x and in y.
bool HasHeads(const Message& dot) {
  for (int64_t head = 0; head < dot.runs.kept(); ++head) {
    const int64_t* offsets = dot.runs.At(head);
    if (offsets[0] != head * dot.width || offsets[1] != offsets[0])
      return false;
  }
  return dot.runs.kept() > 1;
}

// Cuts a packed row into pieces, each of which reads at most a vector of the
// term. `sources` has the term's element for each of the row's.
std::vector<Expansion::Piece> PiecesOf(std::span<const int64_t> sources,
                                       int64_t lanes) {
  const bool fits = std::ranges::max(sources) < lanes;
  std::vector<Expansion::Piece> pieces;
  for (int64_t to = 0; to < std::ssize(sources);) {
    int64_t low = fits ? 0 : sources[to];
    int64_t high = sources[to];
    int64_t end = to + 1;
    for (; end < std::min(std::ssize(sources), to + lanes); ++end) {
      if (std::max(high, sources[end]) - std::min(low, sources[end]) >= lanes)
        break;
      low = std::min(low, sources[end]);
      high = std::max(high, sources[end]);
    }
    Expansion::Piece piece{{}, low, high - low + 1, to};
    for (; to < end; ++to)
      piece.lanes[to - piece.to] = static_cast<int32_t>(sources[to] - low);
    pieces.push_back(piece);
  }
  return pieces;
}

Expansion ExpansionOf(std::vector<FeatureAxis> axes, size_t term,
                      int64_t lanes) {
  Expansion expansion{1, 1, {}};
  for (FeatureAxis& axis : axes) {
    axis = {axis.size, /*summed=*/false, {axis.strides[term]}};
    expansion.to_size *= axis.size;
    if (axis.strides[0] != 0) expansion.from_size *= axis.size;
  }
  if (expansion.from_size == expansion.to_size) return expansion;
  const OffsetTable sources(axes, 1);
  expansion.pieces =
      PiecesOf({sources.At(0), sources.At(expansion.to_size)}, lanes);
  return expansion;
}

}  // namespace

Packer::Packer(DType dtype, const std::vector<Term>& terms, const Shape& out)
    : kernels_(&KernelsFor(dtype)),
      dtype_(dtype),
      out_size_(NumElements(out)),
      most_size_(out_size_) {
  const std::vector<FeatureAxis> axes = AxesOf(terms, out);
  if (std::ranges::none_of(axes, &FeatureAxis::summed)) {
    before_sums_ = FactorsOf(terms, out);
    return;
  }
  // A factor that is the same throughout a sum is applied once, after it.
  std::vector<Term> inside;
  std::vector<Term> after(1);
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool varies = std::ranges::any_of(axes, [&](const FeatureAxis& axis) {
      return axis.summed && axis.strides[i] != 0;
    });
    (varies ? inside : after).push_back(terms[i]);
  }
  if (inside.front().op != Op::kMul) {  // A message cannot start by dividing.
    inside = terms;
    after.resize(1);
  }
  const Shape sums = FeaturesOfSums(inside, out);
  PlanSums(inside, sums);
  after[0] = {.data = nullptr,
              .row_bytes = NumElements(sums) * Widen(dtype).size(),
              .rows = {},
              .features = &sums,
              .op = Op::kMul,
              .wide = Widen(dtype) != dtype};
  after_sums_ = FactorsOf(after, out);
}

Packer Packer::OfScalars(DType dtype, const Message& message, Shape out) {
  auto axis = out.rbegin();
  int64_t served = message.kind == MessageKind::kPerHead ? message.head_width
                                                         : message.width;
  while (served > 1) served /= std::exchange(*axis++, 1);
  return {dtype, {message.terms.begin() + 1, message.terms.end()}, out};
}

void Packer::PlanSums(const std::vector<Term>& terms, const Shape& sums) {
  Message dot = PlanMessage(terms, sums, /*flatten_heads=*/false);
  if (dot.kind == MessageKind::kPair && dot.sums_runs &&
      dot.terms[1].op == Op::kMul &&
      (dot.runs.kept() == 1 || dot.width >= kernels_->lanes || HasHeads(dot))) {
    dot_ = std::move(dot);
    return;
  }
  before_sums_ = FactorsOf(terms, sums);
  int64_t outer = 1;
  int64_t inner = before_sums_.front().expansion.to_size;
  for (const FeatureAxis& axis : AxesOf(terms, sums)) {
    inner /= axis.size;
    if (axis.summed) {
      sums_.push_back({outer, axis.size, inner});
    } else {
      outer *= axis.size;
    }
  }
}

std::vector<Packer::Factor> Packer::FactorsOf(const std::vector<Term>& terms,
                                              const Shape& out) {
  const std::vector<FeatureAxis> axes = AxesOf(terms, out);
  std::vector<Factor> factors;
  factors.reserve(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    factors.push_back({terms[i], ExpansionOf(axes, i, kernels_->lanes)});
    factors.back().term.features = nullptr;  // It may not outlive the caller.
  }
  most_size_ = std::max(most_size_, factors.front().expansion.to_size);
  return factors;
}

int64_t Packer::edges_per_block() const {
  constexpr int64_t kBlockBytes = 8 << 10;
  // A multiple of 16 edges fills whole vectors of sums on every target.
  constexpr int64_t kBatch = 16;
  const int64_t edges = kBlockBytes / Widen(dtype_).size() / most_size_;
  return edges >= kBatch ? edges / kBatch * kBatch
                         : std::max<int64_t>(edges, 4);
}

int64_t Packer::BufferBytes(int64_t edges) const {
  const int64_t bytes = edges * most_size_ * Widen(dtype_).size();
  return (bytes / kCacheLine + 1) * kCacheLine + kPackedPadding;
}

void Packer::Dot(Range positions, std::byte* values) const {
  const Message& dot = *dot_;  // NOLINT(bugprone-unchecked-optional-access)
  if (HasHeads(dot)) {
    return kernels_->sum_heads(
        {dot.terms[0], dot.terms[1], dot.runs.kept(), dot.width}, positions,
        values);
  }
  kernels_->dot_edges(dot, positions, values);
}

PackedRows Packer::Form(Range positions, std::byte* values,
                        std::byte* spare) const {
  const int64_t edges = positions.end - positions.begin;
  if (edges == 0) return {values, out_size_, positions};
  const auto apply_all_but_first = [&](std::span<const Factor> factors) {
    for (const auto& [term, expansion] : factors.subspan(1)) {
      kernels_->pack(term, expansion, positions, spare);
      kernels_->combine_packed(term, edges * expansion.to_size, values, spare);
    }
  };
  if (dot_) {
    Dot(positions, values);
  } else {
    const Factor& first = before_sums_.front();
    kernels_->pack(first.term, first.expansion, positions, values);
    apply_all_but_first(before_sums_);
  }
  for (const auto& [outer, count, inner] : sums_) {
    kernels_->sum_packed({edges * outer, count, inner}, values, spare);
    std::swap(values, spare);
  }
  if (after_sums_.empty()) return {values, out_size_, positions};
  if (const Factor& sums = after_sums_.front();
      !sums.expansion.pieces.empty()) {
    Term term = sums.term;
    term.data = values;
    kernels_->pack(term, sums.expansion, {0, edges}, spare);
    std::swap(values, spare);
  }
  apply_all_but_first(after_sums_);
  return {values, out_size_, positions};
}

}  // namespace edgefold::internal::cpu
