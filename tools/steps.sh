# shellcheck shell=bash
# The steps that tools/try, tools/test and tools/lint share. Sourcing it enters the project's folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing, along with what the build needs.
install_packages() {
	local package missing=()
	for package in gcc libc6-dev libcap-dev libseccomp-dev libxxhash-dev libyajl-dev meson ninja-build pkg-config "$@"; do
		# shellcheck disable=SC2016
		[ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "Installing ${missing[*]}"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
		-o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null
}

# Sets up the folder $1 with these Meson options. It does so each time, to notice libraries installed since.
configure_in() {
	local folder=$1 again=()
	shift
	[ ! -f "$folder/build.ninja" ] || again=(--reconfigure)
	local output
	output=$(meson setup "${again[@]}" -Dtests=enabled "$@" "$folder" 2>&1) || {
		echo "$output" >&2
		return 1
	}
}

configure() {
	configure_in build "$@"
}

# Sets up build/sanitized, for clang with ASan, UBSan and libFuzzer's hooks. $CLANG can name another command for it.
configure_sanitized() {
	install_packages clang libclang-rt-dev llvm
	CC=${CLANG:-clang} configure_in build/sanitized -Db_sanitize=address,undefined "-Dwerror=${CI:-false}" \
		-Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args=-gline-tables-only
}

# Installs what the tests need, builds glacis, and runs Python as root with these arguments.
run_python() {
	install_packages ca-certificates check crun debian-archive-keyring iproute2 mandoc mmdebstrap mount nodejs openssl \
		procps python3-pip python3-pytest runc uidmap util-linux zsh

	# sudo would drop these settings.
	local name settings=(PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tools:tests)
	for name in "${!GLACIS_@}"; do
		settings+=("$name=${!name}")
	done

	# The image is mostly a download, so it is made while the compiler works.
	as_root true
	as_root env "${settings[@]}" /usr/bin/python3 -c 'from rig import image; image.BASE.path()' &
	configure "-Dwerror=${CI:-false}"
	ninja -C build
	wait $!

	as_root env "${settings[@]}" /usr/bin/python3 "$@"
}
