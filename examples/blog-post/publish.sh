#!/bin/sh
# A blog in miniature: a post is a line of JSON in posts.jsonl.
set -eu
cat >>posts.jsonl
echo "Published as post $(wc -l <posts.jsonl)."
