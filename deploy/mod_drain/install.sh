#!/usr/bin/env bash
# Installs mod_drain among ejabberd's contributed modules, which turns it on at the next start.
# The argument is their folder, if it is not Debian's.
set -euo pipefail
module=${1:-/var/lib/ejabberd/.ejabberd-modules}/mod_drain
mkdir -p "$module/ebin" "$module/conf"
erlc -Werror -o "$module/ebin" "$(dirname "$0")/mod_drain.erl"
echo 'summary: "Stores unacknowledged messages before the server stops"' >"$module/mod_drain.spec"
printf 'modules:\n  mod_drain: {}\n' >"$module/conf/mod_drain.yml"
echo "mod_drain is in $module. Restart ejabberd."
