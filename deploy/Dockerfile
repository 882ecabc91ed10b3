# From the repository's root: docker build -f deploy/Dockerfile --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl libgomp1 openssl \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY constraints.txt .

FROM base AS torch-cpu
RUN pip install --constraint constraints.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch

# PyPI's build brings the CUDA libraries, so the host needs only NVIDIA's driver and toolkit.
FROM base AS torch-cuda
RUN pip install --constraint constraints.txt torch

FROM torch-${DEVICE}
COPY . .
RUN pip install --constraint constraints.txt '.[cluster,deploy]'

# The owner of the study's folder on the host. A new volume takes its owner from the image.
ARG UID=1000
RUN useradd --uid "$UID" --create-home topology \
    && install --directory --owner topology /artifacts /cache /study /tls
USER topology
WORKDIR /home/topology
ENV HF_HOME=/cache/huggingface NUMBA_CACHE_DIR=/cache/numba MPLCONFIGDIR=/cache/matplotlib \
    MLFLOW_DISABLE_TELEMETRY=true
CMD ["topology-recovery", "--help"]
