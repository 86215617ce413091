#!/usr/bin/env bash
# Usage: sanitize.sh [quick|address|undefined|thread]..., under ./dev.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."

cpp_tests=(//tests/cpp/... //tests/mpi:ranks_test //examples/...)

# The tests that hand the extension odd input, less those that measure memory.
python_tests=(
  tests/python/test_{properties,dlpack,dlpack_fuzz,pickle_fuzz,array,graph,graph_errors}.py
  tests/python/test_{attention,softmax,ops,errors,layouts,maps,out,widths,hubs}.py
  tests/python/test_fold_{calls,errors,fuzz,typed_products}.py tests/python/test_padding.py
  tests/python/test_{op_names_fuzz,graph_images,masked_rows,torch_storage}.py
  tests/jax/test_jax_graphs.py -k "not memory and not array_of_messages"
)

test_python() (
  bazel build --config=address //bindings:_core.so
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  cp -r bindings/python/edgefold "$site"
  rm -f "$site"/edgefold/*.so
  install "$(bazel info --config=address bazel-bin)/bindings/_core.so" "$site/edgefold"
  # The runtime must come first, and then find what throws exceptions. Python leaks.
  LD_PRELOAD="$CONDA_PREFIX/lib/libasan.so $CONDA_PREFIX/lib/libstdc++.so.6" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
    UBSAN_OPTIONS=print_stacktrace=1 PYTHONPATH=$site \
    pytest --quiet --capture=sys --numprocesses=auto "${python_tests[@]}"
)

(($#)) || set -- address thread
for name; do
  case $name in
    quick)
      bazel test --config=address --config=quick --platform_suffix=quick-address \
        //tests/cpp:kernels_test \
        --test_filter='DLTensor*:Ownership*:Array*:*Ids/Graph*:FailedCall*:Guard*Hubs:*u_mul_e*:*u_dot_v*:*copy_*'
      bazel test --config=thread --config=quick --platform_suffix=quick-thread \
        //tests/cpp:threads_test --test_filter='*EightCallers*'
      ;;
    address | undefined)
      bazel test --config=address "${cpp_tests[@]}"
      # Open MPI does not free all that it allocates.
      bazel test --config=address --test_env=ASAN_OPTIONS=detect_leaks=0 \
        //tests/mpi:ranks_test_on_3
      test_python
      ;;
    # Not Python, where the threads are those of an OpenMP that it cannot see into.
    thread) bazel test --config=thread "${cpp_tests[@]}" ;;
    *)
      echo "sanitize: expected quick, address, undefined or thread, got $name" >&2
      exit 2
      ;;
  esac
done
