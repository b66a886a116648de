# An image for each service. From the repository's root:
#   docker build -f services/Dockerfile --target data -t protfad/data .
# The default torch is PyPI's, for CUDA 13. For another, add --build-arg TORCH_INDEX=$(scripts/torch-index).
FROM python:3.12-slim AS base
# Triton needs a C compiler when it runs, and KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends diamond-aligner gcc libc6-dev wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 protfad \
    && install -d -o protfad /work
ARG TORCH_INDEX=""
WORKDIR /opt/protfad
COPY constraints.txt .
RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} -c constraints.txt torch
COPY pyproject.toml README.md LICENSE ./
COPY protfad_dist protfad_dist
RUN pip install --no-cache-dir -c constraints.txt ".[server]"
COPY jobs jobs
COPY services services
USER 1000
WORKDIR /work
# KubeRay starts `ray` itself, so the image holds what services/env.sh and the data launcher would set.
ENV DO_NOT_TRACK=true HF_HUB_DISABLE_TELEMETRY=1 MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
RUN echo '{}' >/home/protfad/ray_bootstrap_config.yaml

FROM base AS data
HEALTHCHECK --start-period=60s CMD ["wget", "-qO-", "http://127.0.0.1:52365/api/local_raylet_healthz"]
ENTRYPOINT ["/opt/protfad/services/data/start"]

FROM base AS tracking
HEALTHCHECK --start-period=60s CMD ["wget", "-qO-", "http://127.0.0.1:5000/health"]
ENTRYPOINT ["/opt/protfad/services/tracking/start", "--host", "0.0.0.0"]

FROM base AS prediction
HEALTHCHECK --start-period=300s CMD ["wget", "-qO-", "http://127.0.0.1:8000/health"]
ENTRYPOINT ["/opt/protfad/services/prediction/start", "--host", "0.0.0.0"]

FROM base AS training
ENTRYPOINT ["deepspeed", "/opt/protfad/jobs/train.py"]
