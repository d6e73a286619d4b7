#!/bin/sh
# All the tools of handraise.toml. Each run adds a line to runs.log.
read -r arguments
read -r answer
echo "$1 $HANDRAISE_USER $HANDRAISE_CALL_ID $arguments $answer" >>runs.log
if [ "$1" = wipe_disk ] && [ -z "$answer" ]; then
  echo '{"ask": {"team": "tech", "question": "Which disk?", "options": ["sda", "sdb"]}, "state": {"rack": 7}}'
  exit 10
fi
# This keeps a tool running until the agent has been killed.
while [ -e stall ]; do sleep 1; done
echo "Result of $1"
