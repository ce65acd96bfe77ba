#!/usr/bin/env bash
# Writes dist/. Run by `make dist`, which sets VERSION, LDFLAGS and BINARIES.
# The same commit gives the same bytes. Needs GNU tar.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

root=$PWD
version=${VERSION#v}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
tar=$(command -v gtar || command -v tar)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

export CGO_ENABLED=0
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
# dpkg and rpm want a version that starts with a digit, has no dash, and grows.
# A commit with no tag before it has only its hash, so it is ordered by its time.
if [[ $version =~ ^[0-9]+\.[0-9] ]]; then
	PACKAGE_VERSION=$(sed -E 's/-(alpha|beta|rc)/~\1/; s/-/+/g' <<<"$version")
else
	PACKAGE_VERSION=0.0.0~$SOURCE_DATE_EPOCH+${version//-/+}
fi
export PACKAGE_VERSION

if ! nfpm=$(command -v nfpm); then
	GOBIN=$stage/tools go install "$(cat packaging/nfpm.version)"
	nfpm=$stage/tools/nfpm
fi

common=$stage/common
mkdir -p "$common/completions" "$stage/dist"
cp -R README.md docs examples "$common"
find "$common/examples" -name '*.go' -delete
go build -trimpath -o "$stage/cryo" ./cmd/cryo
"$stage/cryo" completion bash >"$common/completions/cryo.bash"
"$stage/cryo" completion zsh >"$common/completions/_cryo"
"$stage/cryo" completion fish >"$common/completions/cryo.fish"

packages=()
for binary in $BINARIES; do
	packages+=("./cmd/$binary")
done

for platform in $platforms; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=cryochamber_${version}_${GOOS}_$GOARCH
	echo "building $name"
	cp -R "$common" "$stage/$name"
	go build -trimpath -ldflags "$LDFLAGS" -o "$stage/$name/bin/" "${packages[@]}"
	chmod -R u=rwX,go=rX "$stage/$name"
	"$tar" -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" |
		gzip -n >"$stage/dist/$name.tar.gz"
	if [ "$GOOS" = linux ]; then
		"$tar" -C "$stage" -xzf "$stage/dist/$name.tar.gz" # for its fixed file times
		for format in deb rpm; do
			(cd "$stage/$name" && "$nfpm" package -f "$root/packaging/nfpm.yaml" -p $format -t "$stage/dist/$name.$format" >/dev/null)
		done
	fi
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
(cd "$stage/dist" && "${sum[@]}" cryochamber_* >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist
