# Belay's image with Parakeet converted in its cache, so that a new engine needs no model hub.
#   docker build -f docker/parakeet.Dockerfile --build-arg BELAY_IMAGE=belay -t belay-parakeet .
ARG BELAY_IMAGE=belay

# The converted model is the same for every processor, so a build for several converts it once.
FROM --platform=$BUILDPLATFORM ${BELAY_IMAGE} AS converted
# For a mirror of the hub, and a private authority that the base image has.
ARG HF_ENDPOINT
ARG NODE_EXTRA_CA_CERTS
USER 0
# The builder keeps this cache, so its next build downloads nothing.
RUN --mount=type=cache,id=belay-models,target=/models \
    folder=$(BELAY_MODEL_CACHE=/models belay model pull parakeet) \
 && cp -r "$folder" /parakeet && chmod -R a+rX /parakeet
COPY docker/parakeet.NOTICE /parakeet/NOTICE

FROM ${BELAY_IMAGE}
# This wins over XDG_CACHE_HOME, so that a pod which has a cache of its own finds the model too.
ENV BELAY_MODEL_CACHE=/app/cache/belay/models
COPY --from=converted /parakeet $BELAY_MODEL_CACHE/parakeet
LABEL org.opencontainers.image.licenses="Apache-2.0 AND CC-BY-4.0" \
      org.opencontainers.image.description="Belay with NVIDIA's parakeet-tdt-0.6b-v3 (CC BY 4.0), converted to ONNX and quantized. See /app/cache/belay/models/parakeet/NOTICE."
RUN belay model pull parakeet
