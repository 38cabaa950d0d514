#!/bin/sh
# Installs Debian trixie's Blender 4.3 into the folder $1, for the window tests, and writes $1/run-blender.
# Needs root, debootstrap, five minutes and 1.5 GB. It uses the Debian mirror that apt is configured with.
set -eu
root=$(realpath -m "$1")
command -v debootstrap >/dev/null || { echo "Install debootstrap first." >&2; exit 1; }
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
[ -n "$mirror" ] || { echo "apt knows no Debian mirror; run apt-get update on Debian." >&2; exit 1; }
eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
export http_proxy

[ -x "$root/usr/bin/apt-get" ] || debootstrap --variant=minbase trixie "$root" "$mirror"
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y -qq --no-install-recommends \
    blender python3-numpy python3-requests libgl1-mesa-dri libglx-mesa0 libegl1
chroot "$root" apt-get clean

# The mounts are private to each run and end with it, so the folder is always safe to delete.
cat >"$root/run-blender" <<'SCRIPT'
#!/bin/sh
# Runs Blender here, and shows it the host's folders in BLENDER_MOUNTS (separated by colons).
exec unshare --mount sh -euc '
    IFS=:
    for folder in /dev /proc ${BLENDER_MOUNTS:-}; do
        mkdir -p "$0$folder" && mount --rbind "$folder" "$0$folder"
    done
    exec chroot "$0" blender "$@"' "$(dirname "$0")" "$@"
SCRIPT
chmod +x "$root/run-blender"
