# shellcheck shell=sh
# Sets prefix, the folder for conda-forge's packages. internal/testserver/find.go looks there.
if [ -n "${TABLEFEED_SERVERS:-}" ]; then
	prefix=$TABLEFEED_SERVERS
elif [ "$(id -u)" = 0 ]; then
	prefix=/opt/tablefeed-servers
elif [ "$(uname)" = Darwin ]; then
	prefix=$HOME/Library/Caches/tablefeed-servers
else
	prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tablefeed-servers
fi
