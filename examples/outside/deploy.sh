#!/usr/bin/env bash
# A deploy script that goes on only if a person approves. It needs curl and jq.
#   HANDRAISE_URL=http://127.0.0.1:8080 HANDRAISE_TOKEN=… ./deploy.sh RELEASE
set -euo pipefail
release=$1
action="deploy $release to production"
request=$(jq -n --arg question "Deploy $release?" --arg action "$action" '{team: "tech", $question, $action}')
# With this key, each repeat of the request waits for the same ticket.
key="deploy-$release-${CI_JOB_ID:-$$}"

status=waiting
while [ "$status" = waiting ]; do
  # The token goes in by standard input, so that it is not in the list of processes.
  ticket=$(curl --silent --show-error --fail --retry 30 --retry-delay 2 --retry-all-errors --header @- \
    --header "Idempotency-Key: $key" --data "$request" "$HANDRAISE_URL/api/v1/queries?wait=50" \
    <<<"Authorization: Bearer $HANDRAISE_TOKEN")
  status=$(jq -r 'if .follow_up then "asked about" else .status end' <<<"$ticket")
done

if [ "$status" != approved ]; then
  echo "Not deployed, because it was $status. $(jq -r .report <<<"$ticket")" >&2
  exit 1
fi
echo "Approved by $(jq -r '.by | join(", ")' <<<"$ticket"). Deploying $release."
