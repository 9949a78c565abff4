#!/bin/sh
# Where PATH has no Bazel, gets conda-forge's and makes it .venv/bin/bazel. Only the Bazel tests and
# `bazel run` need it, so set-up goes on without.
set -eu
command -v bazel >/dev/null && exit 0
conda=$(command -v micromamba || command -v conda) || exit 0

prefix="$PWD/.venv/bazel"
if ! "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "bazel=$(cat .bazelversion)"; then
  echo "Could not install Bazel with $conda." >&2
  exit 0
fi

# conda-forge's own wrapper splits arguments at spaces, and its Java is not on PATH. Its helper
# programs find their libraries only from an output root inside the prefix.
cat > "$prefix/launch" <<EOF
#!/bin/sh
export JAVA_HOME="$prefix/lib/jvm"
[ "\${1-}" = --version ] || set -- --output_user_root="$prefix/share/bazel" "\$@"
exec "$prefix/bin/bazel-real" "\$@"
EOF
chmod +x "$prefix/launch"
ln -sf ../bazel/launch .venv/bin/bazel
