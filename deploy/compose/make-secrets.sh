#!/usr/bin/env bash
# Fills secrets/ with the passwords and the certificate that it lacks.
set -euo pipefail
domain=${XMPP_DOMAIN:-example.org}
cd "$(dirname "$0")"

# Each container reads its files as a user of its own, so it is the folder that keeps others out.
install -d -m 700 secrets
cd secrets
umask 022
echo '*' >.gitignore

for account in admin agent expert user; do
  [ -s "$account-password" ] || openssl rand -hex 16 >"$account-password"
done

if [ ! -s server.pem ]; then
  # The CA's key is thrown away, so trusting the CA trusts nothing but this server.
  trap 'rm -f ca.key leaf.key leaf.pem' EXIT
  for name in ca leaf; do
    openssl genpkey -quiet -algorithm RSA -out "$name.key"
  done
  openssl req -x509 -days 3650 -key ca.key -subj "/CN=Handraise private CA" -out ca.pem
  openssl req -x509 -days 3650 -key leaf.key -subj "/CN=$domain" -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$domain,DNS:localhost" \
    -out leaf.pem
  cat leaf.pem ca.pem leaf.key >server.pem
fi

# The same for Openfire, under the password that it expects of a keystore.
openssl pkcs12 -export -in server.pem -name "$domain" -passout pass:changeit -out server.p12
chmod 644 ./*
echo "The passwords and certificates are in $PWD"
