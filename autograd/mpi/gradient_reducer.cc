#include "autograd/mpi/gradient_reducer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>

#include "autograd/mpi/buckets.h"
#include "kernels/errors.h"
#include "kernels/layout/strided.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/combine.h"
#include "kernels/mpi/host_staging.h"

namespace edgefold::mpi {
namespace {

using internal::Collective;
using internal::Fail;
using internal::HostGradient;
using internal::RealParts;

constexpr int64_t kAbsent = -1;

// Encodes each gradient as kAbsent, or as its number of axes, type and shape.
std::string EncodeLayouts(GradientReducer::Gradients gradients) {
  std::vector<int64_t> words;
  words.reserve(5 * gradients.size());
  for (const std::optional<TensorView>& gradient : gradients) {
    words.push_back(gradient ? std::ssize(gradient->shape()) : kAbsent);
    if (!gradient) continue;
    words.push_back(gradient->dtype().code);
    words.push_back(gradient->dtype().bits);
    for (const int64_t extent : gradient->shape()) words.push_back(extent);
  }
  return {reinterpret_cast<const char*>(words.data()),
          words.size() * sizeof(int64_t)};
}

struct Layout {
  DType dtype;
  Shape shape;
  size_t rank;  // The first rank that has this gradient.
};

// The layout of each gradient that any rank has. Throws if two differ.
std::vector<std::optional<Layout>> MergeLayouts(
    const std::vector<std::string>& encoded, size_t count) {
  std::vector<std::optional<Layout>> merged(count);
  for (size_t rank = 0; rank < encoded.size(); ++rank) {
    const char* cursor = encoded[rank].data();
    const auto next = [&] {
      int64_t word = 0;
      std::memcpy(&word, cursor, sizeof(word));
      cursor += sizeof(word);
      return word;
    };
    for (size_t i = 0; i < count; ++i) {
      const int64_t axes = next();
      if (axes == kAbsent) continue;
      const DType dtype{static_cast<uint8_t>(next()),
                        static_cast<uint8_t>(next())};
      Shape shape(axes);
      std::ranges::generate(shape, next);
      std::optional<Layout>& known = merged[i];
      if (!known) known = Layout{dtype, shape, rank};
      if (known->dtype != dtype || known->shape != shape) {
        Fail("gradient ", i, " must have one shape and type on every rank, ",
             "but is ", internal::LayoutString(known->dtype, known->shape),
             " on rank ", known->rank, " and ",
             internal::LayoutString(dtype, shape), " on rank ", rank);
      }
    }
  }
  return merged;
}

HostGradient AsReals(const TensorView& view) {
  const RealParts parts(view.dtype());
  internal::CheckFeatureType(parts.dtype, "a gradient");
  return {parts.dtype, view.size() * parts.per_element};
}

// Throws if two gradients overlap, as that memory would be reduced twice.
void CheckApart(GradientReducer::Gradients gradients) {
  std::vector<const TensorView*> views;
  views.reserve(gradients.size());
  for (const std::optional<TensorView>& gradient : gradients) {
    if (gradient && gradient->size() > 0) views.push_back(&*gradient);
  }
  std::ranges::sort(views, {}, [](const TensorView* x) { return x->data(); });
  // Sorted by address, contiguous views overlap only if two neighbours do.
  const TensorView* previous = nullptr;
  for (const TensorView* view : views) {
    const auto overlaps = [view](const TensorView* other) {
      return other != nullptr && other != view &&
             internal::Overlap(*view, *other);
    };
    if (view->IsContiguous() ? overlaps(std::exchange(previous, view))
                             : std::ranges::any_of(views, overlaps)) {
      Fail("gradients must not share memory, but two do; copy one of them");
    }
  }
}

double TotalWeight(const Collective& collective, double own) {
  double total = own * collective.size();
  if (!collective.details_agree()) {
    const std::vector<double> weights = collective.AllGather(own);
    total = std::accumulate(weights.begin(), weights.end(), 0.0);
  }
  if (total == 0) Fail("a mean needs a weight above 0 on some rank");
  if (std::isinf(total)) Fail("the weights must have a finite sum");
  return total;
}

bool AllHave(const Collective& collective, const std::string& layouts) {
  if (collective.details_agree()) return true;
  const size_t own = std::hash<std::string>()(layouts);
  return std::ranges::count(collective.AllGather(own), own) ==
         collective.size();
}

}  // namespace

GradientReducer::Results GradientReducer::Reduce(Gradients gradients,
                                                 double weight,
                                                 const Context& context) const {
  return Run(gradients, weight, /*in_place=*/false, context);
}

GradientReducer::Results GradientReducer::ReduceInPlace(
    Gradients gradients, double weight, const Context& context) const {
  return Run(gradients, weight, /*in_place=*/true, context);
}

GradientReducer::Results GradientReducer::Run(Gradients gradients,
                                              double weight, bool in_place,
                                              const Context& context) const {
  const size_t count = gradients.size();
  internal::HostStaging staging(context);
  Results results(count);
  std::vector<HostGradient> host(count, {kFloat32});
  const auto add_result = [&](size_t i, const Shape& shape, DType dtype,
                              Device device) {
    const Array& result =
        results[i].emplace(Array::Empty(shape, dtype, device, context));
    host[i] = AsReals(result);
    host[i].out = staging.Write(result);
  };
  internal::CheckBeforeCollective(comm_, [&] {
    if (reducer_ != Reducer::kSum && reducer_ != Reducer::kMean) {
      Fail("gradients must be reduced by sum or mean");
    }
    if (!std::isfinite(weight) || weight < 0) {
      Fail("weight must be finite and at least 0, but is ",
           internal::RealString(weight));
    }
    for (size_t i = 0; i < count; ++i) {
      const std::optional<TensorView>& gradient = gradients[i];
      if (!gradient) continue;
      if (in_place) {
        internal::CheckWritable(*gradient, "a gradient");
        host[i] = AsReals(*gradient);
        host[i].out = staging.Write(*gradient);
      } else {
        add_result(i, gradient->shape(), gradient->dtype(),
                   internal::DeviceOf(*gradient));
      }
      host[i].in = staging.Read(*gradient);
    }
    if (in_place) CheckApart(gradients);
  });

  const bool is_mean = reducer_ == Reducer::kMean;
  const std::string layouts = EncodeLayouts(gradients);
  // Usually all ranks have the same layouts and weight. Comparing them here, as
  // details, then saves a round of communication.
  const Collective collective(comm_,
                              internal::Concat(is_mean ? "mean" : "sum", " of ",
                                               count, " gradients ", model_),
                              layouts + internal::RealString(weight));
  const double divisor = is_mean ? TotalWeight(collective, weight) : 1;
  if (!AllHave(collective, layouts)) {
    const auto merged = MergeLayouts(collective.AllGatherBytes(layouts), count);
    for (size_t i = 0; i < count; ++i) {
      const std::optional<Layout>& layout = merged[i];
      if (!layout || gradients[i]) continue;
      add_result(i, layout->shape, layout->dtype, Device());
    }
  }
  // Scaling both by a power of two is exact, and stops a mean from overflowing.
  const int shift = -std::ilogb(divisor);
  internal::ReduceInBuckets(collective, host, std::ldexp(weight, shift),
                            std::ldexp(divisor, shift));
  staging.Commit();
  return results;
}

}  // namespace edgefold::mpi
