# This file has not been run: the project's tests have no Docker engine.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/cli --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data rowonce
COPY --from=build /installed/bin/rowonce /usr/local/bin/
USER rowonce
# Beyond loopback, `serve` needs ROWONCE_TOKEN or --no-auth.
ENV ROWONCE_DATA=/data ROWONCE_LISTEN=0.0.0.0:9050
VOLUME /data
EXPOSE 9050
ENTRYPOINT ["rowonce"]
CMD ["serve"]
