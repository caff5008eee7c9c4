#!/bin/sh
# Builds the files of a release. "make dist" calls it from the top of the checkout.
#
#   dist.sh FOLDER VERSION 'OS/ARCH...' [FLAG OF GO BUILD]...
set -eu
umask 022
out=$1 version=$2 targets=$3
shift 3

# Debian's versions start with a digit. In them ~ sorts before the release, and + after it.
deb_version=$(echo "$version" | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; s/-dirty$/+dirty/; s/-/~/g; /^[0-9]+\./!s/^/0.0.0+/')

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# put MODE FILE PLACE copies a file into the package.
put() {
	mkdir -p "$(dirname "$root/$3")"
	install -m "$1" "$2" "$root/$3"
}

# deb BINARY ARCH FILE
deb() {
	root=$scratch/$2
	put 755 "$1" usr/bin/tablefeed
	put 644 packaging/tablefeed.service usr/lib/systemd/system/tablefeed.service
	put 644 packaging/deb/sysusers.conf usr/lib/sysusers.d/tablefeed.conf
	put 644 packaging/deb/tmpfiles.conf usr/lib/tmpfiles.d/tablefeed.conf
	put 600 packaging/deb/default etc/default/tablefeed
	put 644 connector.ini.example etc/tablefeed/connector.ini.example
	# StateDirectory is "state" unless it is set, so any configuration works as it is.
	ln -s /var/lib/tablefeed "$root/etc/tablefeed/state"
	for page in README.md CHANGELOG.md connector.ini.example $(find docs -type f); do
		put 644 "$page" "usr/share/doc/tablefeed/$page"
	done
	size=$(du -sk "$root" | cut -f 1)

	for script in postinst prerm postrm; do
		put 755 "packaging/deb/$script" "DEBIAN/$script"
	done
	(cd "$root" && find etc -type f | sort | sed 's|^|/|') >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$deb_version/; s/@ARCH@/$2/; s/@SIZE@/$size/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$3" >/dev/null
}

mkdir -p "$out"
files=
for target in $targets; do
	os=${target%/*} arch=${target#*/}
	name=tablefeed_${version#v}_${os}_$arch
	[ "$os" != windows ] || name=$name.exe
	echo "$out/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build "$@" -o "$out/$name" ./cmd/tablefeed
	files="$files $name"

	case $target in linux/amd64 | linux/arm64) ;; *) continue ;; esac
	if command -v dpkg-deb >/dev/null; then
		package=tablefeed_${deb_version}_$arch.deb
		echo "$out/$package"
		deb "$out/$name" "$arch" "$out/$package"
		files="$files $package"
	else
		echo "No .deb for $target: install dpkg to build one." >&2
	fi
done

cd "$out"
sum=sha256sum
command -v $sum >/dev/null || sum='shasum -a 256'
$sum $files >SHA256SUMS
echo "$out/SHA256SUMS"
