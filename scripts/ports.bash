# shellcheck shell=bash disable=SC2034
# What scripts/cross, scripts/toolchains and scripts/ports share.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
toolchains=${RT_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/rt-toolchains}
host=$(rustc --print host-tuple)
oldest=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$scripts/../Cargo.toml")
ports=(oldest portable aarch64 macos msvc wasm windows musl freebsd)

target_of() {
    case $1 in
    oldest | portable) echo "$host" ;;
    aarch64) echo aarch64-unknown-linux-gnu ;;
    musl) echo x86_64-unknown-linux-musl ;;
    windows) echo x86_64-pc-windows-gnu ;;
    msvc) echo x86_64-pc-windows-msvc ;;
    macos) echo aarch64-apple-darwin ;;
    freebsd) echo x86_64-unknown-freebsd ;;
    wasm) echo wasm32-unknown-unknown ;;
    *)
        echo "the ports are ${ports[*]}, not \`$1\`" >&2
        return 2
        ;;
    esac
}
