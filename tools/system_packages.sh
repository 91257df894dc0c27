#!/bin/sh
# Install those of the given Debian or Ubuntu packages that are missing.
set -eu
if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian or Ubuntu: make sure that you have the equivalents of $*"
    exit 0
fi
missing=
for package in "$@"; do
    # Newer releases add t64 to some library names.
    dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null |
        grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "Installing system packages:$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
