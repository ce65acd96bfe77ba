# shellcheck shell=bash
# What a user downloads or clones works away from this checkout.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# demo BIN runs the demo from BIN, as a new user with an empty home.
demo() {
	local home
	home=$(mktemp -d "$scratch/home.XXXXXX")
	(cd "$home" && env -i HOME="$home" PATH="$1:/usr/bin:/bin" CRYO_NO_SERVICE=1 timeout 120 cryo demo)
}
fail() {
	echo "$*" >&2
	exit 1
}

make dist
(cd dist && sha256sum --check --quiet SHA256SUMS)
[ "$(wc -l <dist/SHA256SUMS)" = 8 ] || fail "dist/ should have four archives and four packages"

arch=$(go env GOARCH)
tar -C "$scratch" -xzf dist/cryochamber_*_linux_"$arch".tar.gz
unpacked=$(echo "$scratch"/cryochamber_*)
version=$(basename "$unpacked" | cut -d_ -f2)
deb=$(dpkg-deb --contents dist/*_"$arch".deb)
rpm=$(rpm --query --list --package dist/*_"$arch".rpm)
for binary in cryo cryo-agent cryohub cryo-zulip; do
	said=$("$unpacked/bin/$binary" --version)
	[[ $said == *"$version"* ]] || fail "$binary --version says '$said', not $version"
	grep -q "^-rwxr-xr-x root/root .* \./usr/bin/$binary$" <<<"$deb" || fail "the .deb lacks $binary"
	grep -qx "/usr/bin/$binary" <<<"$rpm" || fail "the .rpm lacks $binary"
done
! grep -r "${TMPDIR:-/tmp}/" "$unpacked/completions" || fail "the completions name the machine that built them"
demo "$unpacked/bin"

git clone --quiet "file://$PWD" "$scratch/clone"
make -C "$scratch/clone" install PREFIX="$scratch/prefix"
rm -rf "$scratch/clone"
demo "$scratch/prefix/bin"
