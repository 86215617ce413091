#include "kernels/cpu/reduce/pipeline.h"

#include <algorithm>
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

// Whether the message is x . y for 2 or more heads, consecutive in x and in y.
bool IsDotOfHeads(const Message& message) {
  if (message.kind != MessageKind::kPair || message.terms[1].op != Op::kMul ||
      message.runs.kept() < 2) {
    return false;
  }
  for (int64_t head = 0; head < message.runs.kept(); ++head) {
    const int64_t* offsets = message.runs.At(head);
    if (offsets[0] != head * message.width || offsets[1] != offsets[0])
      return false;
  }
  return true;
}

}  // namespace

Pipeline::Pipeline(DType dtype, const std::vector<Term>& terms,
                   const Shape& out, bool flatten_heads)
    : dtype_(dtype),
      kernels_(KernelsFor(dtype)),
      message_(PlanMessage(terms, out, flatten_heads)) {
  if (message_.sums_runs) {
    BufferSums(terms, out);
  } else if (message_.kind == MessageKind::kScaled) {
    BufferScalars();
  }
}

void Pipeline::BufferSums(const std::vector<Term>& terms, const Shape& out) {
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
  if (inside.front().op != Op::kMul) {  // A message cannot start by dividing.
    inside = terms;
    after.resize(1);
  }
  buffer_features_ = FeaturesOfSums(inside, out);
  first_ = PlanMessage(std::move(inside), buffer_features_, false);
  dots_heads_ = IsDotOfHeads(*first_);
  after[0] = BufferTerm(first_->out_size());
  message_ = PlanMessage(std::move(after), out, false);
  // kScaled would need a second buffer, for its scalars.
  if (message_.kind == MessageKind::kScaled)
    message_.kind = MessageKind::kGeneral;
}

void Pipeline::BufferScalars() {
  const Term& scalar = message_.terms[1];
  if (message_.terms.size() == 2 && scalar.rows.is_identity() &&
      (scalar.wide || Widen(dtype_) == dtype_)) {
    return;
  }
  first_ = message_;
  message_.terms.resize(2);
  message_.terms[1] = BufferTerm(message_.runs.kept());
  message_.terms[1].splat = true;
  message_.runs = first_->runs.FirstAndCounter();
}

Term Pipeline::BufferTerm(int64_t width) const {
  return {.data = nullptr,
          .row_bytes = width * Widen(dtype_).size(),
          .rows = {},
          .features = &buffer_features_,
          .op = Op::kMul,
          .wide = Widen(dtype_) != dtype_};
}

Term& Pipeline::BufferOf(Message& message) const {
  return *std::ranges::find(message.terms, &buffer_features_, &Term::features);
}

void Pipeline::Reserve(int64_t workers, int64_t most_edges) {
  if (!first_) return;
  for (int64_t worker = 0; worker < workers; ++worker) {
    Workspace& workspace = workspaces_.emplace_back(nullptr, message_);
    Term& term = BufferOf(workspace.message);
    workspace.buffer = AllocateBytes(most_edges, term.row_bytes);
    term.data = workspace.buffer.get();
  }
}

const Message& Pipeline::Prepare(int64_t begin, int64_t end, int worker) {
  if (!first_) return message_;
  Workspace& workspace = workspaces_[worker];
  Term& term = BufferOf(workspace.message);
  term.rows.origin = begin;
  if (dots_heads_) {
    DotHeads(begin, end, workspace.buffer.get());
  } else {
    (first_->sums_runs ? kernels_.dot_edges : kernels_.gather_scalars)(
        *first_, begin, end,
        {workspace.buffer.get(), term.row_bytes, term.rows, term.wide});
  }
  return workspace.message;
}

void Pipeline::DotHeads(int64_t begin, int64_t end, std::byte* out) const {
  const Message& dots = first_ ? *first_ : message_;
  kernels_.sum_heads(
      {dots.terms[0], dots.terms[1], dots.runs.kept(), dots.width},
      {begin, end}, out);
}

void Pipeline::MapEdges(int64_t begin, int64_t end, const Sink& out,
                        int worker) {
  const bool only_sums =
      first_ && message_.terms.size() == 1 && first_->out_size() == out_size();
  const DType wide = Widen(dtype_);
  if (only_sums && !dots_heads_) {
    kernels_.dot_edges(*first_, begin, end, out);
  } else if (only_sums && out.rows.is_identity() &&
             (out.wide || wide == dtype_) &&
             out.row_bytes == out_size() * wide.size()) {
    DotHeads(begin, end, out.data + out.rows[begin] * out.row_bytes);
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
