# shellcheck shell=bash
# Sourced by the scripts that need system packages.

has_command() {
  command -v "$1" >/dev/null 2>&1
}

is_installed() {
  case "$1" in
    build-essential) has_command cc ;;
    ca-certificates) [ -s /etc/ssl/certs/ca-certificates.crt ] || ! has_command apt-get ;;
    chromium-driver) has_command chromedriver ;;
    # Chromium needs it where user namespaces are denied. Root goes without, and only Debian has it.
    chromium-sandbox) [ "$(id -u)" = 0 ] || [ -e /usr/lib/chromium/chrome-sandbox ] || ! grep -qsx ID=debian /etc/os-release ;;
    dpkg-dev) has_command dpkg-shlibdeps ;;
    ejabberd) has_command erl && { [ -n "${ERL_LIBS:-}" ] || compgen -G '/usr/lib*/*/ejabberd-*/ebin' >/dev/null; } ;;
    erlang-p1-sqlite3) erl -noshell -eval 'halt(length([1 || code:which(sqlite3) =:= non_existing])).' 2>/dev/null ;;
    libxml2-utils) has_command xmllint ;;
    nginx) PATH=$PATH:/usr/sbin has_command nginx ;;
    postgresql) has_command pg_virtualenv && compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    systemd) has_command systemd-analyze ;;
    *) has_command "$1" ;;
  esac
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing, and says so first.
install_packages() {
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! has_command apt-get || { [ "$(id -u)" != 0 ] && ! has_command sudo; }; then
    echo "Missing, by their Debian names: ${missing[*]}. Install them, and run this again." >&2
    return 1
  fi
  echo "Installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  for package in "${missing[@]}"; do
    if [[ $package =~ ^(ejabberd|prosody|nginx|postgresql)$ ]] && [ -d /run/systemd/system ]; then
      echo "Turning off the $package service that came with the package, since a private one is used."
      as_root systemctl disable --quiet --now "$package"
    fi
  done
}

require_rust() {
  has_command cargo || PATH="$HOME/.cargo/bin:$PATH"
  has_command cargo || {
    echo "Missing: Rust. Install it from https://rustup.rs, and run this again." >&2
    return 1
  }
}
