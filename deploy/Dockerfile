# From the repository's root: docker build -f deploy/Dockerfile -t homeostat .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release && strip target/release/homeostat

FROM debian:bookworm-slim
# git and ssh are for `intents.git`, and tini reaps what they leave behind. ssh needs its user to have a name.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 homeostat \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/homeostat --shell /usr/sbin/nologin homeostat \
    && install -d -o homeostat -g homeostat -m 700 /var/lib/homeostat
COPY LICENSE /usr/share/doc/homeostat/
COPY --from=build /src/target/release/homeostat /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/homeostat
# Off loopback, `run` refuses to start without a token.
ENV HOMEOSTAT_LISTEN=0.0.0.0:4318 HOMEOSTAT_GRPC_LISTEN=0.0.0.0:4317
EXPOSE 4317 4318
ENTRYPOINT ["tini", "--", "homeostat"]
CMD ["run"]
