#!/bin/sh
# What `make demo` runs once it has built rmqtopo and started a broker.
set -eu
file=$1
: "${RMQTOPO_URL:?run this through make demo, which starts a throwaway broker}"

show() {
	printf '\n$ rmqtopo %s\n' "$*"
	./rmqtopo "$@"
}

show validate "$file"
show plan "$file"
show apply "$file" --yes
show plan "$file" --detailed-exitcode
show simulate "$file" --exchange orders --key order.created.eu
