#!/bin/sh
# The C++ tests, plain and under AddressSanitizer and UBSan; then the CUDA build, where nvcc exists.
set -eu
bazel test //...
bazel test --config=sanitize --build_tests_only //cc_ops:all
if command -v nvcc >/dev/null; then
  bazel build --config=cuda //cc_ops:cuda_check
  report=$(bazel run --config=cuda //tools:doctor)
  echo "$report" | grep "native ops for CPU and GPU"
else
  echo "The CUDA kernels were not compiled: no nvcc on PATH."
fi
