# From the repository's root: docker build --file deploy/Dockerfile --tag penstock .
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p penstock-host

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/penstock \
    && install -d /usr/local/lib/penstock
COPY --from=build /source/target/release/penstock /usr/local/bin/penstock
USER 10001:10001
ENV PENSTOCK_CONFIG=/etc/penstock/penstock.toml
# handler.Dockerfile fills this folder as root, so the host's user cannot change the native code in it.
ENV PENSTOCK_PRECOMPILED=/usr/local/lib/penstock
VOLUME /var/lib/penstock
ENTRYPOINT ["penstock"]
CMD ["run", "--data-dir", "/var/lib/penstock", "--log-format", "json"]
