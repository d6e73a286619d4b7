#!/usr/bin/env bash
# Installs what the demo needs, builds Handraise and runs `handraise demo` with these arguments.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=deploy/packages.sh
. "$root/deploy/packages.sh"

options=(--locked --manifest-path "$root/Cargo.toml" --profile demo)
if [[ " $* " =~ " --no-"(model|embeddings)" " ]]; then
  options+=(--no-default-features --features cli)
fi

require_rust
install_packages build-essential ca-certificates ejabberd
echo "Building Handraise. The first time takes a few minutes."
exec cargo run "${options[@]}" -- demo "$@"
