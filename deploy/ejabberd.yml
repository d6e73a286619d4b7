# All that Handraise needs of ejabberd. The demo and the tests run on this file, with their own macros.
define_macro:
  HOST: example.org
  CERTIFICATE: /etc/ejabberd/server.pem  # the chain and its key, issued for HOST
  ADDRESS: "0.0.0.0"
  STARTTLS_PORT: 5222
  TLS_PORT: 5223
  WEBSOCKET_PORT: 5443

hosts: [HOST]
loglevel: warning
certfiles: [CERTIFICATE]
acme:
  auto: false
auth_password_format: scram

# No listener has a shaper. If you add one, exempt the agents.
listen:
  - port: STARTTLS_PORT
    ip: ADDRESS
    module: ejabberd_c2s
    starttls_required: true
    max_stanza_size: 262144
    backlog: 1024
  - port: TLS_PORT
    ip: ADDRESS
    module: ejabberd_c2s
    tls: true
    max_stanza_size: 262144
    backlog: 1024
  - port: WEBSOCKET_PORT
    ip: ADDRESS
    module: ejabberd_http
    tls: true
    backlog: 1024
    request_handlers:
      /ws: ejabberd_http_ws

shaper_rules:
  # What is sent to an agent that is down waits here.
  max_user_offline_messages: 10000

modules:
  mod_carboncopy: {}
  mod_disco: {}
  mod_muc: {}
  mod_offline:
    access_max_user_messages: max_user_offline_messages
  mod_ping: {}
  mod_roster: {}
  mod_stream_mgmt:
    # What a killed agent had not acknowledged is delivered again.
    resend_on_timeout: if_offline
    max_ack_queue: 50000
  mod_vcard: {}
  mod_version: {}
  # The archive, in which an agent finds the messages that ejabberd drops when it restarts.
  mod_mam:
    db_type: sql
    default: always

# On Debian this needs the package erlang-p1-sqlite3. The nodes of a cluster must share a database.
sql_type: sqlite
