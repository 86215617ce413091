// One kernel for each kind of instruction, with a thread for each element that
// it writes. It is not tuned, as it runs only where no kernel can be generated.

#include "kernels/cuda/fold/interpreted/batch.h"

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/fold/math.h"
#include "kernels/message/arithmetic.h"
#include "kernels/message/elementwise.h"

namespace edgefold::internal::cuda {
namespace {

using Code = Instruction::Code;

template <class T>
struct Functions : Math<T> {
  using Math<T>::absorbing_product, Math<T>::cosine, Math<T>::exponential,
      Math<T>::exponential_minus_one, Math<T>::hyperbolic_tangent, Math<T>::is,
      Math<T>::logarithm, Math<T>::magnitude, Math<T>::normal_cdf,
      Math<T>::pick, Math<T>::power, Math<T>::sine, Math<T>::softplus,
      Math<T>::square_root, Math<T>::zero_if;

  static __device__ __forceinline__ T Apply(Elementwise function, T x, T y,
                                            T z) {
    switch (function) {
#define EDGEFOLD_CASE(name, arity, value, ...) \
  case Elementwise::k##name:                   \
    return value;
      EDGEFOLD_ELEMENTWISE(EDGEFOLD_CASE)
#undef EDGEFOLD_CASE
    }
    return 0;
  }
};

// An instruction on a batch. An item counts from the start of the batch.
template <class T>
struct Evaluator {
  Evaluator(const Operation& operation, const Batch& batch)
      : batch(batch),
        x(operation.x),
        y(operation.y),
        z(operation.z),
        out(operation.out),
        middle(operation.instruction.extents[1]),
        inner(operation.instruction.extents[2]),
        columns(operation.instruction.columns),
        size(operation.instruction.out_size()),
        code(operation.instruction.code),
        reducer(operation.instruction.reducer),
        has_factor(operation.instruction.in.size() > 1),
        absorbing(operation.instruction.absorbing) {}

  // The number of items that are not padding.
  __device__ int64_t Count() const {
    if (batch.offsets == nullptr) return batch.count;
    return Min<int64_t>(batch.count, batch.offsets[batch.rows] - batch.first);
  }

  __device__ int64_t Start(const Place& place, int64_t item) const {
    if (place.stride == 0) return 0;
    return place.stride *
           (place.is_slot ? item : RowAt(place.finder, batch.first + item));
  }

  __device__ T Load(const Place& place, int64_t index) const {
    if (place.data == nullptr) return static_cast<T>(place.constant);
    return LoadElement<T>(place.data, place.element, index);
  }

  // Where a place has the element that is number `element` in the three loops.
  __device__ int64_t Index(const Place& place, int64_t item,
                           int64_t element) const {
    const int64_t run = element / inner;
    return Start(place, item) + run / middle * place.outer_step +
           run % middle * place.middle_step +
           element % inner * place.inner_step;
  }
  __device__ T At(const Place& place, int64_t item, int64_t element) const {
    return Load(place, Index(place, item, element));
  }

  __device__ void Put(int64_t index, T value) const {
    StoreOne<T>({out.data, 0, out.element}, 0, index, value);
  }

  __device__ T Times(T a, T b) const {
    return absorbing ? Math<T>::absorbing_product(a, b) : a * b;
  }

  __device__ T Term(int64_t item, int64_t element) const {
    const T first = At(x, item, element);
    return has_factor ? Times(first, At(y, item, element)) : first;
  }

  __device__ T ReducedFeatures(int64_t item, int64_t element) const {
    const int64_t first = element / inner * middle * inner + element % inner;
    T total = Term(item, first);
    for (int64_t j = 1; j < middle; ++j) {
      const T next = Term(item, first + j * inner);
      total = reducer == Reducer::kMax ? Max(total, next) : total + next;
    }
    return total;
  }

  // One element of a kMatmul or a kOuter.
  __device__ T Product(int64_t item, int64_t element) const {
    const bool is_outer = code == Code::kOuter || code == Code::kOuterSum;
    const int64_t rows = is_outer ? inner : middle;
    const int64_t depth = is_outer ? middle : inner;
    const int64_t matrix = element / columns / rows;
    const int64_t row = element / columns % rows;
    const int64_t a =
        Start(x, item) + matrix * rows * depth + (is_outer ? row : row * depth);
    const int64_t b =
        Start(y, item) + matrix * depth * columns + element % columns;
    T total = 0;
    for (int64_t k = 0; k < depth; ++k)
      total += Times(Load(x, a + k * (is_outer ? rows : 1)),
                     Load(y, b + k * columns));
    return total;
  }

  __device__ T SinkTerm(int64_t item, int64_t element) const {
    return code == Code::kReduce ? Term(item, element) : Product(item, element);
  }

  Batch batch;
  Place x;
  Place y;
  Place z;
  Place out;
  int64_t middle;
  int64_t inner;
  int64_t columns;
  int64_t size;
  Code code;
  Reducer reducer;
  bool has_factor;
  bool absorbing;
};

// Calls body(on, item, element) for each element of each real item.
template <class T, class Body>
void ForEachElement(const Queue& queue, const Evaluator<T>& on,
                    const Body& body) {
  ForEach(queue, on.batch.count * on.size, [=] __device__(int64_t i) {
    if (i / on.size < on.Count()) body(on, i / on.size, i % on.size);
  });
}

template <class T>
struct CopyElement {
  __device__ void operator()(const Evaluator<T>& on, int64_t item,
                             int64_t element) const {
    on.Put(on.Index(on.out, item, element), on.At(on.x, item, element));
  }
};

template <class T>
struct MapElement {
  __device__ void operator()(const Evaluator<T>& on, int64_t item,
                             int64_t element) const {
    on.Put(item * on.size + element,
           Functions<T>::Apply(function, on.At(on.x, item, element),
                               on.At(on.y, item, element),
                               on.At(on.z, item, element)));
  }
  Elementwise function;
};

template <class T>
struct OtherElement {
  __device__ T Value(const Evaluator<T>& on, int64_t item,
                     int64_t element) const {
    if (on.code == Code::kReduceFeatures)
      return on.ReducedFeatures(item, element);
    if (on.code == Code::kMatmul || on.code == Code::kOuter)
      return on.Product(item, element);
    const int64_t edge = RowAt(on.batch.edges, on.batch.first + item);
    if (on.code == Code::kDropout)
      return dropout.Seeded().template Factor<T>(edge, element);
    return static_cast<const int32_t*>(
               on.x.data)[on.Start(on.x, item) + element] == edge
               ? 1
               : 0;
  }
  __device__ void operator()(const Evaluator<T>& on, int64_t item,
                             int64_t element) const {
    on.Put(item * on.size + element, Value(on, item, element));
  }
  DeviceDropout dropout;
};

// The first item that a row has in the batch goes through all the others, in
// order.
template <class T>
struct ReduceElement {
  __device__ void operator()(const Evaluator<T>& on, int64_t item,
                             int64_t element) const {
    int64_t row = item / kItemsPerGroup;
    int64_t begin = row * kItemsPerGroup;
    int64_t end = begin + kItemsPerGroup;
    if (!is_total) {
      row = RowAt(on.out.finder, on.batch.first + item);
      begin = on.batch.offsets[row] - on.batch.first;
      end = on.batch.offsets[row + 1] - on.batch.first;
    }
    if (item != Max<int64_t>(begin, 0)) return;
    end = Min(end, on.Count());
    const int64_t at = row * on.size + element;
    T* const total = static_cast<T*>(on.out.data) + at;
    if (on.reducer == Reducer::kSum || on.reducer == Reducer::kMean) {
      double sum = *total;  // A row of a table may have millions of items.
      for (; item < end; ++item) sum += on.SinkTerm(item, element);
      *total = static_cast<T>(sum);
      return;
    }
    for (; item < end; ++item) {
      const T next = on.Term(item, element);
      if (on.reducer == Reducer::kProd) {
        *total = item == begin ? next : *total * next;
      } else if (item == begin ||
                 Displaces(on.reducer == Reducer::kMax, next, *total)) {
        *total = next;
        if (winners != nullptr)
          winners[at] = static_cast<int32_t>(
              RowAt(on.batch.edges, on.batch.first + item));
      }
    }
  }
  int32_t* winners;
  bool is_total;
};

template <class T>
void Run(const Queue& queue, const Operation& operation, const Batch& batch) {
  const Instruction& instruction = operation.instruction;
  const Evaluator<T> on(operation, batch);
  if (instruction.code == Code::kCopy) {
    ForEachElement(queue, on, CopyElement<T>{});
  } else if (instruction.code == Code::kMap) {
    ForEachElement(queue, on, MapElement<T>{instruction.function});
  } else if (!instruction.is_sink()) {
    ForEachElement(queue, on, OtherElement<T>{operation.dropout});
  } else if (instruction.code != Code::kCount) {
    ForEachElement(
        queue, on,
        ReduceElement<T>{operation.winners, instruction.out.lookup < 0});
  }
}

template <class T>
void Finish(const Queue& queue, const Operation& sink, const Batch& batch) {
  const int64_t size = sink.instruction.out_size();
  const bool counts = sink.instruction.code == Code::kCount;
  const Reducer reducer = sink.instruction.reducer;
  if (!counts && reducer != Reducer::kMean && reducer != Reducer::kProd) return;
  const int32_t* offsets = batch.offsets;
  T* const out = static_cast<T*>(sink.out.data);
  ForEach(queue, batch.rows * size, [=] __device__(int64_t i) {
    const int64_t row = i / size;
    const auto degree = static_cast<T>(offsets[row + 1] - offsets[row]);
    if (counts) {
      out[i] = degree;
    } else if (reducer == Reducer::kMean) {
      out[i] /= Max<T>(degree, 1);
    } else if (degree == 0) {
      out[i] = 1;
    }
  });
}

}  // namespace

void RunOnBatch(const Queue& queue, const Operation& operation,
                const Batch& batch) {
  (operation.wide_type == kFloat64 ? Run<double> : Run<float>)(queue, operation,
                                                               batch);
}

void FinishRows(const Queue& queue, const Operation& sink, const Batch& batch) {
  (sink.wide_type == kFloat64 ? Finish<double> : Finish<float>)(queue, sink,
                                                                batch);
}

}  // namespace edgefold::internal::cuda
