# From the top of the repository: docker build --file conf/Dockerfile --tag ringmq .
# Run it with conf/seccomp.json, because Docker's own profile blocks io_uring.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built --config profile.release.debug=false

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/ringmq --shell /usr/sbin/nologin ringmq \
    && install -d -o ringmq -g ringmq -m 700 /var/lib/ringmq
COPY --from=build /built/bin/ringmq /usr/bin/ringmq
COPY conf/debian/ringmq.toml /etc/ringmq/ringmq.toml
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /etc/ringmq
VOLUME /var/lib/ringmq
EXPOSE 61616 8161
ENTRYPOINT ["ringmq"]
CMD ["serve", "--config", "/etc/ringmq/ringmq.toml"]
