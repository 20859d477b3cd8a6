# Stand-ins for the programs of a GitHub runner. They keep what lasts between jobs in $STORE.

# A build takes seconds, so most tests use the rmqtopo that they already have.
go() {
  if [ "$BUILDS_SOURCE" = true ]; then
    command go "$@"
  else
    mkdir -p "$RUNNER_TEMP/rmqtopo/bin"
  fi
}

# save_comment ID FILE writes a comment as the workflow's account. The IDs count from 0.
save_comment() {
  cp "$2" "$STORE/comment.md"
  jq --argjson id "$1" --rawfile body "$2" '.[$id] = {id: $id, user: {login: "github-actions[bot]"}, body: $body}' \
    "$STORE/comments.json" > "$STORE/next.json"
  mv "$STORE/next.json" "$STORE/comments.json"
}

gh() {
  : "${GH_TOKEN:?}"
  local last=${*: -1}
  [ -f "$STORE/comments.json" ] || echo '[]' > "$STORE/comments.json"
  case "$*" in
    "api repos/acme/shop/issues/7/comments --paginate --jq "*)
      jq -r "$last" "$STORE/comments.json" ;;
    "api repos/acme/shop/issues/7/comments --method POST --field body=@"*)
      save_comment "$(jq length "$STORE/comments.json")" "${6#body=@}" ;;
    "api repos/acme/shop/issues/comments/"*" --method PATCH --field body=@"*)
      save_comment "${2##*/}" "${6#body=@}" ;;
    "api repos/acme/shop/commits --method GET --raw-field sha="*" --raw-field path=$TOPOLOGY --jq "*)
      jq -nr --arg ref "${6#sha=}" --argjson superseded "$SUPERSEDED" \
        '[{sha: (if $superseded and $ref == "main" then "later-sha" else "merge-sha" end)}] | '"$last" ;;
    "api repos/acme/shop/commits/merge-sha/pulls --jq "*)
      jq -nr --argjson merged "$MERGED" \
        '[{number: 7, merged_at: (if $merged then "2026-01-01T00:00:00Z" else null end), head: {sha: "head-sha"}}] | '"$last" ;;
    "run list --repo acme/shop --workflow broker.yml --event pull_request --commit head-sha --json databaseId,conclusion --jq "*)
      jq -nr --arg latest "$CONCLUSION" '[{databaseId: 42, conclusion: $latest}, {databaseId: 41, conclusion: "success"}] | '"$last" ;;
    "run download 42 --repo acme/shop --name $(cat "$STORE/artifact-name") --dir "*)
      cp "$STORE"/release.plan* "$last" ;;
    *)
      echo "unexpected: gh $*" >&2
      return 1 ;;
  esac
}
