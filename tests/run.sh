#!/usr/bin/env bash
# Installs what the checks and tests need, and runs them all. Arguments go to the test binaries.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/packages.sh
. deploy/packages.sh

require_rust
install_packages build-essential ca-certificates ejabberd chromium-driver go-sendxmpp npm shellcheck tmux
if ! { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; then
  echo "Installing with rustup: clippy rustfmt"
  rustup component add clippy rustfmt
fi
if ! [ node_modules/.package-lock.json -nt package-lock.json ]; then
  echo "Installing with npm, into node_modules: the console's linter, type checker and axe-core, and two MCP servers"
  npm ci --silent
fi

set -x
shellcheck .ci/run deploy/*.sh examples/*/*.sh tests/*.sh
npx biome ci --error-on-warnings
npx tsc
cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- --deny warnings
# Most of a story's time is spent waiting, so more run at once than there are cores.
INSTA_UPDATE=${INSTA_UPDATE:-no} cargo test --locked --workspace --no-fail-fast -- --test-threads 4 "$@"
