# shellcheck shell=bash
# What the scripts that check and measure Lumbung share. They source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/lumbung

fail() {
    echo "$0: $1" >&2
    exit 2
}

# need PROGRAM PACKAGE...: installs Debian's packages, unless the program is there.
need() {
    command -v "$1" >/dev/null && return
    shift
    ((EUID == 0)) || fail "install $*"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >&2
}

# from_conda NAME PACKAGE...: installs conda-forge's packages in a folder of the cache, unless they
# are there, and sets `prefix` to it.
from_conda() {
    prefix=$cache/$1
    shift
    [[ -e $prefix/installed ]] && return
    command -v micromamba >/dev/null || fail "micromamba is needed to install $*"
    echo "Installing $* in $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    touch "$prefix/installed"
}

# use_lumbung debug|release: sets LUMBUNG to the whole path of the command, which is built unless
# that variable names one.
use_lumbung() {
    if [[ -z ${LUMBUNG:-} ]]; then
        # With the whole workspace's features, a debug build reuses what the tests have built.
        local flags=(--workspace --bin lumbung)
        [[ $1 == debug ]] || flags=(--release -p lumbung-cli)
        cargo build --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target" "${flags[@]}"
        LUMBUNG=$root/target/$1/lumbung
    fi
    LUMBUNG=$(realpath --canonicalize-existing "$LUMBUNG")
    export LUMBUNG
}

# Runs a command in a network namespace that has loopback alone, so that it cannot call out.
isolated() {
    local PATH=$PATH:/usr/sbin flags=(--net)
    need ip iproute2
    ((EUID == 0)) || flags+=(--map-root-user)
    no_proxy='*' NO_PROXY='*' unshare "${flags[@]}" sh -c 'ip link set lo up && exec "$@"' isolated "$@"
}
