#!/bin/sh
# A release system in miniature: a deployment is a line in deployments.log.
set -eu
read -r arguments
case "$1" in
  latest) echo "v2.4.1" ;;
  environment)
    name=$(printf '%s' "$arguments" | cut -d '"' -f 4)
    grep -s "\"$name\"" deployments.log | tail -n 1 | grep . || echo "Nothing is deployed to $name."
    ;;
  deploy)
    code="DEP-$(printf '%.6s' "$HANDRAISE_CALL_ID")"
    printf '%s by %s: %s\n' "$code" "$HANDRAISE_USER" "$arguments" >>deployments.log
    echo "Deployment $code has started."
    ;;
esac
