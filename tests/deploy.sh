#!/usr/bin/env bash
# Puts the files in deploy/ through their own checkers, on a copy. It starts no service.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
unset XMPP_DOMAIN
project=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -c --exclude=secrets deploy | tar -x -C "$work"
cd "$work"
secrets=$work/deploy/compose/secrets

fail() {
  echo "$*" >&2
  exit 1
}

compose() {
  if command -v docker-compose >/dev/null; then docker-compose "$@"; else docker compose "$@"; fi
}

check_scripts() {
  shellcheck deploy/compose/*.sh deploy/deb/p*
}

check_secrets() {
  deploy/compose/make-secrets.sh >/dev/null
  [ "$(stat -c %a "$secrets")" = 700 ] || fail "Others can read the secrets."
  openssl verify -CAfile "$secrets/ca.pem" -purpose sslserver -verify_hostname example.org \
    "$secrets/server.pem" >/dev/null
  local before
  before=$(cat "$secrets"/*-password "$secrets"/*.pem)
  deploy/compose/make-secrets.sh >/dev/null
  [ "$(cat "$secrets"/*-password "$secrets"/*.pem)" = "$before" ] || fail "A secret was replaced."
}

check_compose() {
  local file path
  for file in deploy/compose/with-*.yml; do
    compose -f "$file" config --quiet
    # Compose does not look for what it is to mount.
    grep -oE '(\.\.?|secrets)/[a-z0-9.-]+' "$file" | while read -r path; do
      [ -f "deploy/compose/$path" ] || fail "$file names $path, which is not there."
    done
  done
}

check_openfire() {
  local password='a<b&c]]>"' found
  echo "$password" >"$secrets/user-password"
  mkdir -p openfire/conf_org openfire/resources/security_org
  SECRETS=$secrets XMPP_DOMAIN=example.org OPENFIRE_DIR=openfire OPENFIRE_DATA_DIR=$work/volume \
    deploy/compose/start-openfire.sh true
  found=$(xmllint --xpath 'string(//users/*[username="user"]/password)' \
    openfire/conf_org/openfire.xml)
  [ "$found" = "$password" ] || fail "Openfire would be given the password $found."
  # A new container gets the same volume, and the image's files afresh.
  mkdir -p volume/conf recreated
  touch openfire/embedded-db/openfire.script || fail "Openfire's database is outside the volume."
  OPENFIRE_DIR=recreated OPENFIRE_DATA_DIR=$work/volume deploy/compose/start-openfire.sh true
  [ -f recreated/embedded-db/openfire.script ] || fail "A new container has lost the database."
}

check_systemd() {
  local complaints
  # The program must exist, and a misspelt key is only a warning.
  sed 's|=handraise r|=/bin/true r|' deploy/handraise.service >handraise.service
  complaints=$(systemd-analyze verify --recursive-errors=no ./handraise.service 2>&1) ||
    fail "$complaints"
  [[ $complaints != *handraise.service* ]] || fail "$complaints"
  complaints=$(systemd-analyze security --offline=true --threshold=20 ./handraise.service 2>&1) ||
    fail "$complaints"
}

check_nginx() {
  # Even a test binds what it is to listen on, so files stand in for the ports.
  sed -E -e "s|listen ([0-9]+)|listen unix:$work/v4-\\1|" \
    -e "s|listen \\[::\\]:([0-9]+)|listen unix:$work/v6-\\1|" \
    -e "s|/etc/ssl/handraise/[a-z]+\\.pem|$secrets/server.pem|" deploy/nginx.conf >site.conf
  {
    echo "pid nginx.pid; error_log stderr; events {} http { access_log off; include site.conf;"
    printf '%s_temp_path temp;\n' client_body proxy fastcgi uwsgi scgi
    echo "}"
  } >nginx.conf
  nginx -t -q -p "$work" -c "$work/nginx.conf"
}

check_package() {
  local contents path
  # Any program will do to be packed, and a release takes minutes to build.
  DIST=$work/dist "$project/deploy/package.sh" /bin/echo >/dev/null
  (cd dist && sha256sum --quiet --check SHA256SUMS)
  contents=$(dpkg-deb --contents dist/*.deb && tar -tf dist/*.tar.gz)
  for path in usr/bin/handraise system/handraise.service deploy/handraise.service guides/deploy.md; do
    [[ $contents == *"$path"* ]] || fail "The packages lack $path."
  done
  [[ $(dpkg-deb --field dist/*.deb) != *@* ]] || fail "The control file has a blank left."
}

for name in scripts secrets compose openfire systemd nginx package; do
  echo "deploy: $name"
  "check_$name"
done
