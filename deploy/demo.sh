#!/usr/bin/env bash
# Installs what the demo needs, builds Handraise and runs `handraise demo` with these arguments.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=deploy/packages.sh
. "$root/deploy/packages.sh"

require_rust
install_packages build-essential ca-certificates ejabberd
# Unoptimised, since that builds several times sooner and the model is what takes time.
echo "Building Handraise. The first time takes a few minutes."
exec cargo run --locked --manifest-path "$root/Cargo.toml" -- demo "$@"
