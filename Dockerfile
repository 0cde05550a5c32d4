# An image that holds the static `lumbung` command, and the roots that a bucket's HTTPS needs.
# See docs/platforms.md.

FROM rust:1.95-alpine AS build
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /source
COPY . .
# Alpine's Rust links statically, for the processor that it runs on.
RUN cargo build --locked --release -p lumbung-cli \
    && install -D -s target/release/lumbung /image/bin/lumbung \
    && install -D -m 644 -t /image/licences LICENSE-APACHE LICENSE-MIT \
    && install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt \
    && mkdir /empty

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
VOLUME /data
EXPOSE 8081
ENTRYPOINT ["/bin/lumbung"]
# Other hosts may reach this address, so the default is TLS and a random key, both kept in /data.
CMD ["serve", "/data", "--listen", "0.0.0.0:8081", "--tls"]
