hosts:
  - "@DOMAIN@"
loglevel: warning
certfiles:
  - server.pem
acme:
  auto: false
auth_password_format: scram

listen:
  - port: @PORT@
    ip: 127.0.0.1
    module: ejabberd_c2s
    starttls_required: true
    max_stanza_size: 262144
    backlog: 1024

shaper_rules:
  max_user_offline_messages: @OFFLINE_QUOTA@

modules:
  mod_carboncopy: {}
  mod_disco: {}
  mod_offline:
    access_max_user_messages: max_user_offline_messages
  mod_ping: {}
  mod_roster: {}
  mod_stream_mgmt:
    resend_on_timeout: if_offline
    max_ack_queue: 50000
  mod_vcard: {}
