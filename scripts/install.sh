#!/bin/sh
# Installs what the tests and the linter need. What is already there is left alone.
#
# usage: scripts/install.sh PART...
#   debian         Debian's PostgreSQL, MariaDB, PgBouncer, RabbitMQ, ActiveMQ and JDK;
#                  fakeroot and systemd for the test of the package; no service is started
#   chromium       Debian's Chromium and DejaVu fonts, for the tests of the page
#   mysql          conda-forge's MySQL server
#   opensearch     conda-forge's OpenSearch, with its Java
#   meilisearch    conda-forge's Meilisearch
#   golangci-lint  conda-forge's golangci-lint
set -eu
. "$(dirname "$0")/prefix.sh"
umask 022 # When root runs the tests, the servers run as nobody.

fail() {
	echo "$*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

debian() {
	command -v apt-get >/dev/null ||
		fail "There is no apt-get here. Install PostgreSQL, MariaDB, PgBouncer and RabbitMQ, and put postgres, mariadbd, pgbouncer, rabbitmq-server and erl on PATH."
	missing=
	for package in postgresql mariadb-server pgbouncer sqlite3 rabbitmq-server activemq fakeroot systemd; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' $package 2>/dev/null)" = installed ] || missing="$missing $package"
	done
	command -v javac >/dev/null || missing="$missing default-jdk-headless" # for the JMS consumer
	[ -n "$missing" ] || return 0

	# Debian starts a service on installing it, unless this policy says no. An
	# administrator's own policy stays. The services are disabled for later boots.
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'as_root rm -f $policy' EXIT
		trap 'exit 1' INT TERM
		printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
		as_root chmod 755 $policy
	fi
	services=
	for service in postgresql mariadb pgbouncer rabbitmq-server activemq; do
		[ -e /etc/init.d/$service ] || services="$services $service"
	done
	# Erlang brings a socket unit that would listen at the next boot.
	[ -e /usr/bin/epmd ] || epmd='epmd.socket epmd.service'
	as_root apt-get update -qq
	# shellcheck disable=SC2086 # a list of words
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
	for service in $services; do
		as_root update-rc.d "$service" disable
	done
	if [ -n "${epmd-}" ] && command -v systemctl >/dev/null; then
		# shellcheck disable=SC2086 # a list of words
		as_root systemctl disable $epmd
	fi
}

install_chromium() {
	! command -v chromium >/dev/null || return 0
	command -v apt-get >/dev/null || fail "There is no apt-get here. Install Chromium, and put chromium on PATH."
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core
}

# conda FOLDER PACKAGE=VERSION
conda() {
	# The mark tells a finished installation from one that was interrupted.
	mark=$prefix/$1/conda-meta/tablefeed-$2
	[ ! -e "$mark" ] || return 0
	command -v micromamba >/dev/null ||
		fail "$1 comes from conda-forge, and micromamba is not on PATH. Install it (https://mamba.readthedocs.io) and run this again."
	action=create
	[ ! -d "$prefix/$1/conda-meta" ] || action=install
	micromamba $action --yes --quiet --prefix "$prefix/$1" --override-channels --channel conda-forge "$2"
	touch "$mark"
}

[ $# -gt 0 ] || fail "usage: $0 [debian] [chromium] [mysql] [opensearch] [meilisearch] [golangci-lint]"
for part; do
	case $part in
	debian) debian ;;
	chromium) install_chromium ;;
	mysql) conda mysql mysql-server=9.6 ;;
	opensearch)
		conda opensearch opensearch=3.5
		mkdir -p "$prefix/opensearch/libexec/opensearch/plugins" # The server insists on it.
		;;
	meilisearch) conda meilisearch meilisearch=1.5.1 ;;
	golangci-lint) conda golangci-lint golangci-lint=2.12 ;;
	*) fail "unknown part $part; choose from debian, chromium, mysql, opensearch, meilisearch and golangci-lint" ;;
	esac
	echo "$part: installed"
done
