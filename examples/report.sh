#!/bin/sh -e
# Usage: report REPO MESSAGE. Prints the notes, and exits 0 if the retry should work.
#
# A reporter for where resolverd is not installed, such as a container that only mounts the repo. It needs jq.
# It scrubs nothing, so keep secrets out of the message. It adds no entry to pending.json, since resolverd does that.
folder=$1/.cursor/error_reports
# The name has a random part, since names made from the clock alone collide.
id=$(date -u +%Y%m%d_%H%M%S)_$(od -An -N6 -tx1 /dev/urandom | tr -d ' ')
mkdir -p "$folder/pending"
# jq keeps quotes and line breaks as text. Writing under a dot name first means that nobody reads half a file.
jq -n --arg id "$id" --arg message "$2" \
  '{error_id: $id, timestamp: (now | todate), error_message: $message, resolution_status: "pending"}' \
  >"$folder/pending/.$id"
mv "$folder/pending/.$id" "$folder/pending/error_$id.json"

for _ in $(seq 300); do
  # A report moves from pending/ to resolved/, so look in that order.
  report=$(cat "$folder/pending/error_$id.json" 2>/dev/null || cat "$folder/resolved/error_$id.json")
  status=$(printf %s "$report" | jq -r .resolution_status)
  case $status in resolved | failed) break ;; esac
  sleep 1
done
printf %s "$report" | jq -r '.resolution_notes // "No answer yet."'
[ "$status" = resolved ]
