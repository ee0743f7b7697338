#!/usr/bin/env bash
# Builds the C libraries and the command, and installs them under a prefix, with the header and the package files.
# The prefix can be moved afterwards. It is for Linux.
set -euo pipefail
if [[ $# != 1 || $1 == -* ]]; then
  echo "usage: $0 PREFIX" >&2
  exit 2
fi
prefix="$(realpath -m "$1")"
export CARGO_TARGET_DIR
CARGO_TARGET_DIR="$(realpath -m "${CARGO_TARGET_DIR:-$(dirname "${BASH_SOURCE[0]}")/../../target}")"
built="$CARGO_TARGET_DIR/release"
cd "$(dirname "${BASH_SOURCE[0]}")"
version="$(cargo pkgid | sed 's/.*[#@]//')"
series="${version%.*}"

fill_in() {
  sed "s/@NAME@/${2:-}/g; s/@VERSION@/$version/g; s/@SERIES@/$series/g" "package/$1"
}

# Takes the library's name, and cargo's options. Building the whole workspace shares the work with a plain build.
install_library() {
  local name="$1"
  cargo build --release --locked --workspace "${@:2}"
  install -m 644 "$built/libfollowby_c.a" "$prefix/lib/lib$name.a"
  install "$built/libfollowby_c.so" "$prefix/lib/lib$name.so.$version"
  ln -sf "lib$name.so.$version" "$prefix/lib/lib$name.so.$series"
  ln -sf "lib$name.so.$series" "$prefix/lib/lib$name.so"
  fill_in followby.pc.in "$name" >"$prefix/lib/pkgconfig/$name.pc"
}

mkdir -p "$prefix"/{bin,include,lib/pkgconfig,lib/cmake/followby}
install_library followby_runtime --no-default-features
install_library followby
install "$built/followby" "$prefix/bin"
install -m 644 include/followby.h "$prefix/include"
install -m 644 package/followby-config.cmake "$prefix/lib/cmake/followby"
fill_in followby-config-version.cmake.in >"$prefix/lib/cmake/followby/followby-config-version.cmake"
