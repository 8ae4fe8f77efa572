# From the top of the repository: docker build -f deploy/Dockerfile -t dq .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/dq --shell /usr/sbin/nologin dq \
    && install -d -o dq -g dq -m 750 /var/lib/dq
COPY --from=build /out/bin/ /usr/local/bin/
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /var/lib/dq
ENV DQ_CONFIG=/etc/dq/dq.toml DQ_LOG_FORMAT=json
EXPOSE 8470
ENTRYPOINT ["dq-proxy"]
CMD ["serve"]
