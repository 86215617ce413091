#include "kernels/cpu/simd/message.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace edgefold::internal::cpu {
namespace {

bool IsProduct(const std::vector<Term>& terms) {
  return std::ranges::all_of(terms, [](const Term& term) {
    return term.op == Op::kMul && !term.zero_absorbs;
  });
}

bool IsVector(const Term& term) { return !term.splat && !term.wide; }

// Whether the axes are (heads, features), and the second term lacks features.
bool IsPerHead(const std::vector<Term>& terms,
               const std::vector<FeatureAxis>& axes) {
  return terms.size() == 2 && IsProduct(terms) && IsVector(terms[0]) &&
         terms[1].splat && axes.size() == 2 && !axes[0].summed &&
         !axes[1].summed && axes[0].strides[0] != 0 && axes[0].strides[1] != 0;
}

MessageKind Classify(const Message& message) {
  const std::vector<Term>& terms = message.terms;
  if (message.runs.summed() != 1 || !IsVector(terms[0]) ||
      std::ranges::any_of(terms, &Term::zero_absorbs)) {
    return MessageKind::kGeneral;
  }
  if (terms.size() == 1) return MessageKind::kCopy;
  if (terms.size() == 2 && IsVector(terms[1])) return MessageKind::kPair;
  if (IsProduct(terms) &&
      std::all_of(terms.begin() + 1, terms.end(),
                  [](const Term& term) { return term.splat; })) {
    return MessageKind::kScaled;
  }
  return MessageKind::kGeneral;
}

}  // namespace

Term TermOf(const TensorView& array, DType dtype, IndexView rows) {
  constexpr int64_t kCacheBytes = 1 << 20;
  const int64_t row_bytes = array.strides()[0] * array.dtype().size();
  return {.data = array.data(),
          .row_bytes = row_bytes,
          .rows = rows,
          .features = nullptr,
          .op = Op::kMul,
          .wide = array.dtype() != dtype,
          .far = !rows.is_identity() &&
                 array.shape()[0] * std::abs(row_bytes) > kCacheBytes};
}

Sink SinkOf(const TensorView& array, DType dtype) {
  return {.data = array.data(),
          .row_bytes = array.strides()[0] * array.dtype().size(),
          .rows = {},
          .wide = array.dtype() != dtype};
}

std::vector<FeatureAxis> AxesOf(const std::vector<Term>& terms,
                                const Shape& out) {
  std::vector<const Shape*> shapes;
  shapes.reserve(terms.size());
  for (const Term& term : terms) shapes.push_back(term.features);
  return MergeAxes(shapes, out);
}

Message PlanMessage(std::vector<Term> terms, const Shape& out,
                    bool flatten_heads) {
  std::vector<FeatureAxis> axes = AxesOf(terms, out);
  Message message;
  if (!axes.empty()) {
    message.width = axes.back().size;
    message.sums_runs = axes.back().summed;
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i].splat = axes.back().strides[i] == 0;
    }
  }
  const auto swap_first_two = [&] {
    std::swap(terms[0], terms[1]);
    for (FeatureAxis& axis : axes) std::swap(axis.strides[0], axis.strides[1]);
  };
  // A product has its vector first, whichever side the caller put it on.
  if (terms.size() > 1 && terms[0].splat && IsProduct(terms)) swap_first_two();
  // In a product of two vectors, the one that needs prefetching goes first.
  if (terms.size() == 2 && IsProduct(terms) && !terms[0].far && terms[1].far &&
      !terms[1].splat) {
    swap_first_two();
  }
  const bool per_head = flatten_heads && IsPerHead(terms, axes);
  if (per_head) {
    message.head_width = message.width;
    message.width *= axes[0].size;
    axes.clear();
  } else if (!axes.empty()) {
    axes.pop_back();
  }
  message.runs = OffsetTable(axes, terms.size());
  message.terms = std::move(terms);
  message.kind = per_head ? MessageKind::kPerHead : Classify(message);
  return message;
}

}  // namespace edgefold::internal::cpu
