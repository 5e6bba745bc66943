# From the repository's root: docker build --file deploy/Dockerfile --tag longshore:local .
ARG BASE_IMAGE=debian:trixie-slim
ARG RUST_IMAGE=rust:1-slim-trixie

# With a binary of your own in deploy/bin, `--target runtime` is a whole image, and compiles nothing.
FROM $BASE_IMAGE AS runtime
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates tzdata \
 && rm -r /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin longshore
COPY deploy/bin/ /usr/local/bin/
USER 10001:10001
WORKDIR /project
EXPOSE 7420 7421
ENTRYPOINT ["entrypoint"]
CMD ["--help"]

FROM $RUST_IMAGE AS build
RUN apt-get update && apt-get install --yes --no-install-recommends protobuf-compiler libprotobuf-dev
WORKDIR /build
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package longshore --features etcd

FROM runtime
COPY --from=build /build/target/release/longshore /usr/local/bin/
