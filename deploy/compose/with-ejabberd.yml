# Handraise beside ejabberd. Run make-secrets.sh first; docs/guides/deploy.md has the rest.
services:
  xmpp:
    image: ghcr.io/processone/ejabberd:26.07
    entrypoint: [/sbin/tini, --, sh, /start-ejabberd.sh]
    restart: unless-stopped
    environment:
      EJABBERD_MACRO_HOST: ${XMPP_DOMAIN:-example.org}
      EJABBERD_MACRO_CERTIFICATE: /run/secrets/server.pem
    ports: ["127.0.0.1:5222:5222", "127.0.0.1:5223:5223", "127.0.0.1:5443:5443"]
    secrets: [agent-password, expert-password, user-password, server.pem]
    volumes:
      - ../ejabberd.yml:/opt/ejabberd/conf/ejabberd.yml:ro
      - ./start-ejabberd.sh:/start-ejabberd.sh:ro
      - ejabberd:/opt/ejabberd/database
    healthcheck:
      test: [CMD-SHELL, "ejabberdctl registered_users $$EJABBERD_MACRO_HOST | grep -qx agent"]
      interval: 10s
      timeout: 10s
      start_period: 2m

  handraise:
    extends: { file: handraise.yml, service: handraise }
    depends_on:
      xmpp: { condition: service_healthy }
    secrets: [agent-password, ca.pem]
    volumes:
      - ./handraise.toml:/etc/handraise/handraise.toml:ro
      - store:/var/lib/handraise

volumes:
  ejabberd:
  store:

secrets:
  agent-password: { file: secrets/agent-password }
  expert-password: { file: secrets/expert-password }
  user-password: { file: secrets/user-password }
  ca.pem: { file: secrets/ca.pem }
  server.pem: { file: secrets/server.pem }
