# From the top of the checkout: docker build -f deploy/kubernetes/Dockerfile -t h5cached:local .
FROM debian:12-slim AS build
COPY . /source
RUN /source/deploy/build-packages /packages

FROM debian:12-slim
COPY --from=build /packages /packages
# The daemon's package needs a sysusers, and would otherwise bring all of systemd for it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends systemd-standalone-sysusers \
        /packages/h5cached_*.deb /packages/libh5cclient0_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 64055 -g 64055 /run/h5cached
USER 64055:64055
CMD ["h5cached", "--shared", "--config", "/etc/h5cached/h5cached.conf"]
