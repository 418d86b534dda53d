# An engine image for NVIDIA GPUs, on top of Belay's own. It has not been built or run: see docs/deploying.md.
#   docker build -f docker/cuda.Dockerfile --build-arg BELAY_IMAGE=belay --build-arg SHERPA_GPU_URL=... -t belay-cuda .
ARG BELAY_IMAGE=belay
# Its CUDA and cuDNN must be those that the archive was built for.
ARG CUDA_IMAGE=nvidia/cuda:12.8.1-cudnn-runtime-ubuntu24.04

FROM ${BELAY_IMAGE} AS belay

FROM ${CUDA_IMAGE} AS sherpa
# The Linux x64 GPU archive of the sherpa-onnx release that has the version of sherpa-onnx-node.
ARG SHERPA_GPU_URL
RUN apt-get update && apt-get install -y --no-install-recommends bzip2
ADD ${SHERPA_GPU_URL} /sherpa.tar.bz2
RUN mkdir /sherpa && tar -xf /sherpa.tar.bz2 -C /sherpa --strip-components=1

FROM ${CUDA_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY --from=belay /usr/local/bin/node /usr/local/bin/
COPY --from=belay /app /app
# The addon loads the libraries beside it, and npm's have only the CPU provider.
COPY --from=sherpa /sherpa/lib/*.so* /app/node_modules/sherpa-onnx-linux-x64/
RUN ln -s /app/dist/cli/main.js /usr/local/bin/belay
WORKDIR /app
ENV NODE_ENV=production
USER 1000:1000
EXPOSE 6006
ENTRYPOINT ["tini", "--", "belay"]
CMD ["--help"]
