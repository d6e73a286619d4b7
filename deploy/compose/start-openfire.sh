#!/usr/bin/env bash
# Lays out what Openfire's image copies into an empty volume, keeps its database in that volume,
# and then runs the arguments.
set -euo pipefail
secrets=${SECRETS:-/run/secrets}

password() {
  sed -e 's/&/\&amp;/g' -e 's/</\&lt;/g' -e 's/>/\&gt;/g' "$secrets/$1-password"
}

account() {
  echo "<user$1><username>$2</username><password>$(password "$2")</password></user$1>"
}

if [ ! -d "$OPENFIRE_DATA_DIR/conf" ]; then
  cp "$secrets/server.p12" "$OPENFIRE_DIR/resources/security_org/keystore"
  cat >"$OPENFIRE_DIR/conf_org/openfire.xml" <<XML
<?xml version="1.0" encoding="UTF-8"?>
<jive>
  <adminConsole><port>9090</port><securePort>-1</securePort></adminConsole>
  <connectionProvider>
    <className>org.jivesoftware.database.EmbeddedConnectionProvider</className>
  </connectionProvider>
  <register><inband>false</inband></register>
  <xmpp>
    <client><tls><policy>required</policy></tls></client>
    <offline><type>store</type></offline>
  </xmpp>
  <autosetup>
    <run>true</run>
    <locale>en</locale>
    <xmpp><domain>$XMPP_DOMAIN</domain><fqdn>$XMPP_DOMAIN</fqdn></xmpp>
    <database><mode>embedded</mode></database>
    <admin><password>$(password admin)</password></admin>
    <users>
      $(account 1 agent)
      $(account 2 expert)
      $(account 3 user)
    </users>
  </autosetup>
</jive>
XML
fi

# Openfire keeps its database in its own folder, and the image does not link that to the volume.
# A database that this container has already made there is moved over.
database=$OPENFIRE_DIR/embedded-db
if [ ! -L "$database" ]; then
  mkdir -p "$OPENFIRE_DATA_DIR/embedded-db"
  if [ -d "$database" ]; then
    cp -a "$database/." "$OPENFIRE_DATA_DIR/embedded-db"
    rm -r "$database"
  fi
  ln -s "$OPENFIRE_DATA_DIR/embedded-db" "$database"
fi
exec "$@"
