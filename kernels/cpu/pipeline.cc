#include "kernels/cpu/pipeline.h"

#include <algorithm>
#include <utility>

namespace edgefold::internal::cpu {
namespace {

// `out`, with size 1 on the axes along which none of the terms varies.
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

}  // namespace

Pipeline::Pipeline(DType dtype, const std::vector<Term>& terms,
                   const Shape& out, bool flatten_heads)
    : kernels_(KernelsFor(dtype)),
      message_(PlanMessage(terms, out, flatten_heads)) {
  if (!message_.sums_runs) return;

  // A factor that is the same throughout a sum is applied once, after it.
  const std::vector<FeatureAxis> axes = AxesOf(terms, out);
  std::vector<Term> inside;
  std::vector<Term> after(1);
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool varies = std::ranges::any_of(axes, [&](const FeatureAxis& axis) {
      return axis.summed && axis.strides[i] != 0;
    });
    (varies ? inside : after).push_back(terms[i]);
  }
  if (inside.front().op != Op::kMul) {
    inside = terms;
    after.resize(1);
  }
  sums_features_ = FeaturesOfSums(inside, out);
  dots_ = PlanMessage(std::move(inside), sums_features_, false);
  after[0] = {.data = nullptr,
              .row_bytes = dots_->out_size() * Widen(dtype).size(),
              .rows = {},
              .features = &sums_features_,
              .op = Op::kMul,
              .wide = Widen(dtype) != dtype};
  message_ = PlanMessage(std::move(after), out, false);
}

void Pipeline::Reserve(int64_t workers, int64_t most_edges) {
  if (!dots_) return;
  for (int64_t worker = 0; worker < workers; ++worker) {
    Workspace& workspace = workspaces_.emplace_back(nullptr, message_);
    Term& sums = SumsOf(workspace.message);
    workspace.sums = AllocateBytes(most_edges, sums.row_bytes);
    sums.data = workspace.sums.get();
  }
}

Term& Pipeline::SumsOf(Message& message) const {
  return *std::ranges::find(message.terms, &sums_features_, &Term::features);
}

const Message& Pipeline::Prepare(int64_t begin, int64_t end, int worker) {
  if (!dots_) return message_;
  Workspace& workspace = workspaces_[worker];
  Term& sums = SumsOf(workspace.message);
  sums.rows.origin = begin;
  kernels_.dot_edges(
      *dots_, begin, end,
      {workspace.sums.get(), sums.row_bytes, sums.rows, sums.wide});
  return workspace.message;
}

void Pipeline::MapEdges(int64_t begin, int64_t end, const Sink& out,
                        int worker) {
  if (dots_ && message_.terms.size() == 1 && dots_->out_size() == out_size()) {
    kernels_.dot_edges(*dots_, begin, end, out);
  } else {
    kernels_.map_edges(Prepare(begin, end, worker), begin, end, out);
  }
}

void Pipeline::ReduceRows(const Reduction& reduction, const Sink& out,
                          int worker) {
  kernels_.reduce_rows(
      Prepare(reduction.offsets.front(), reduction.offsets.back(), worker),
      reduction, out);
}

}  // namespace edgefold::internal::cpu
