#!/bin/sh
# Lints the product, its tests and the benchmark.
set -eu
cd "$(dirname "$0")/.."
. scripts/prefix.sh
PATH=$prefix/golangci-lint/bin:$PATH
command -v golangci-lint >/dev/null || scripts/install.sh golangci-lint

status=0
for module in . bench; do
	(cd $module && golangci-lint run ./...) || status=1
	go -C $module vet ./... || status=1
done
# Only the format of the peer's main package: its types would take a build of all of Bento.
golangci-lint fmt --diff bench/bento || status=1
exit $status
