# From the top of the repository: docker build -f deploy/Dockerfile -t handraise .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin handraise && cp target/release/handraise /handraise

FROM debian:bookworm-slim
# curl is for health checks, and sqlite3 for operators' scripts. Debian drops old versions, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl sqlite3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/handraise handraise \
    && install -d -o handraise -g handraise -m 700 /var/lib/handraise
COPY --from=build /handraise /usr/local/bin/handraise
USER 10001:10001
# Commands read handraise.toml from here. Its [store] url must lead into the volume.
WORKDIR /etc/handraise
VOLUME /var/lib/handraise
EXPOSE 8080
ENTRYPOINT ["handraise"]
CMD ["run"]
