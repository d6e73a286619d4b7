# Handraise beside Openfire. Run make-secrets.sh first; docs/guides/deploy.md has the rest.
services:
  xmpp:
    image: ghcr.io/igniterealtime/openfire:v5.1.1
    entrypoint: [bash, /start-openfire.sh, /sbin/entrypoint.sh]
    restart: unless-stopped
    environment:
      XMPP_DOMAIN: ${XMPP_DOMAIN:-example.org}
    ports:
      - "127.0.0.1:5222:5222"
      - "127.0.0.1:5223:5223"
      - "127.0.0.1:7443:7443"
      - "127.0.0.1:9090:9090"
    secrets: [admin-password, agent-password, expert-password, user-password, server.p12]
    volumes:
      - ./start-openfire.sh:/start-openfire.sh:ro
      - openfire:/var/lib/openfire
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5222"]
      interval: 10s
      start_period: 3m

  handraise:
    extends: { file: handraise.yml, service: handraise }
    depends_on:
      xmpp: { condition: service_healthy }
    secrets: [agent-password, ca.pem]
    volumes:
      - ./handraise.toml:/etc/handraise/handraise.toml:ro
      - store:/var/lib/handraise

volumes:
  openfire:
  store:

secrets:
  agent-password: { file: secrets/agent-password }
  expert-password: { file: secrets/expert-password }
  user-password: { file: secrets/user-password }
  admin-password: { file: secrets/admin-password }
  ca.pem: { file: secrets/ca.pem }
  server.p12: { file: secrets/server.p12 }
