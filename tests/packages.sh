# shellcheck shell=bash
# Sourced by the scripts that need programs: `need PROGRAM PACKAGE` for each, then `install_missing`.

missing=()

# Debian keeps servers outside an ordinary user's path.
PATH=$PATH:/usr/sbin

need() {
  command -v "$1" >/dev/null || compgen -G "/usr/lib/postgresql/*/bin/$1" >/dev/null || missing+=("$2")
}

# For a package that has no program: `need_extension NAME PACKAGE`.
need_extension() {
  compgen -G "/usr/share/postgresql/*/extension/$1.control" >/dev/null ||
    [ -e "$(pg_config --sharedir 2>/dev/null)/extension/$1.control" ] || missing+=("$2")
}

install_missing() {
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these, or their like on this system, and run this again: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing with apt: ${missing[*]}" >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
