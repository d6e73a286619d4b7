#!/bin/sh
# Starts ejabberd in its container, and makes the accounts that it lacks.
# The image's own CTL_ON_CREATE would write their passwords to the log.
set -eu
host=$EJABBERD_MACRO_HOST
secrets=${SECRETS:-/run/secrets}

make_accounts() {
  ejabberdctl started
  # The agent comes last, since the health check waits for it.
  for account in expert user agent; do
    ejabberdctl registered_users "$host" | grep -qx "$account" ||
      ejabberdctl register "$account" "$host" "$(cat "$secrets/$account-password")"
  done
}

make_accounts &
exec ejabberdctl foreground
