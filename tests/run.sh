#!/usr/bin/env bash
# Installs what the checks and tests need, and runs them all. Arguments go to the test binaries.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/packages.sh
. deploy/packages.sh

require_rust
install_packages build-essential ca-certificates
# The rest is mostly waiting for downloads, so the build starts beside it.
cargo test --locked --workspace --no-run --quiet &
building=$!
trap 'kill "$building" 2>/dev/null || true' EXIT
install_packages ejabberd erlang-p1-sqlite3 chromium-driver chromium-sandbox go-sendxmpp npm shellcheck tmux \
  prosody postgresql curl python3-venv docker-compose nginx systemd libxml2-utils openssl faketime \
  strace dpkg-dev jq firefox-esr
if ! { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; then
  echo "Installing with rustup: clippy rustfmt"
  rustup component add clippy rustfmt
fi
if ! [ node_modules/.package-lock.json -nt package-lock.json ]; then
  echo "Installing with npm, into node_modules: the console's linter, type checker and axe-core, and two MCP servers"
  npm ci --silent
fi
if ! [ target/python/installed -nt tests/requirements.txt ]; then
  echo "Installing with pip, into target/python: the official MCP client, LangGraph, schemathesis, a mail server and ruff"
  python3 -m venv target/python
  target/python/bin/pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
  touch target/python/installed
fi

set -x
shellcheck .ci/run deploy/*.sh deploy/mod_drain/*.sh examples/*/*.sh tests/*.sh
tests/deploy.sh
target/python/bin/ruff check --no-cache tests benches examples
python3 tests/structure.py
python3 tests/texts.py
npx biome ci --error-on-warnings
npx tsc
cargo fmt --all --check
wait "$building"
trap - EXIT
cargo clippy --locked --workspace --all-targets -- --deny warnings
# Most of a story's time is spent waiting, so more run at once than there are cores.
export INSTA_UPDATE=${INSTA_UPDATE:-no}
[ $# = 0 ] || exec cargo test --locked --workspace --no-fail-fast -- --test-threads 4 "$@"
# The simulation only computes, so it takes the time that the rest leaves idle.
nice -n 19 cargo test --locked --workspace --lib --quiet -- simulation &
simulating=$!
trap 'kill "$simulating" 2>/dev/null || true' EXIT
# One kind at a time, so that the output ends with what has failed.
cargo test --locked --workspace --lib --bins -- --test-threads 4 --skip simulation
cargo test --locked --workspace --doc
cargo test --locked --workspace --test stories -- --test-threads 4

# The main stories again, on another server and by another way.
main=(conversations::{asking::{a_question,fifty,a_query_times},routing::a_kill_9,rooms::in_a_room}
  reliability::faults::{an_answer_during,a_server} integrations::tools::a_kill_9
  console::an_expert_answers commands::command::from_a_pipe)
for way in prosody websocket; do
  STORIES_ON=$way cargo test --locked --workspace --test stories -- --test-threads 4 "${main[@]}"
done

# The rules again, on the other store. Those left out are slow there, and add no statement.
# shellcheck disable=SC2016
pg_virtualenv -t bash -c 'STORIES_IN=postgres://$PGUSER:$PGPASSWORD@$PGHOST:$PGPORT/postgres \
  cargo test --locked --workspace --lib -- --test-threads 4 scenarios:: --skip simulation --skip chance'
wait "$simulating"
