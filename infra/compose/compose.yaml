# Ray, MLflow, PostgreSQL and S3 on one machine. Only its loopback reaches them, and no secret has a default:
#   infra/compose/make-secrets && docker compose -f infra/compose/compose.yaml up --wait
name: protfad

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: protfad
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run infra/compose/make-secrets}

x-build: &build
  context: ../..
  dockerfile: services/Dockerfile

x-job: &job
  environment:
    <<: *s3-keys
    AWS_ENDPOINT_URL: http://s3:8333
    MLFLOW_TRACKING_URI: http://tracking:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?run infra/compose/make-secrets}
    RAY_AUTH_TOKEN: ${RAY_TOKEN:?run infra/compose/make-secrets}
    HF_HOME: /work/models-cache
  volumes:
    - work:/work
    - ${INPUTS:-../../work}:/inputs:ro
  shm_size: 4gb
  depends_on:
    s3: { condition: service_healthy }
    tracking: { condition: service_healthy }

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway leaves the container's loopback: the filer behind it asks for no key.
    command: >-
      server -s3 -dir=/data -ip=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -volume.max=0
      -master.volumeSizeLimitMB=1024 -master.peers=none -master.telemetry=false
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck: { test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"], interval: 5s }

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/compose/make-secrets}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, mlflow], interval: 5s }

  tracking:
    build: { <<: *build, target: tracking }
    command: ["--allowed-hosts", "tracking:5000,localhost:5000,127.0.0.1:5000"]
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow:${POSTGRES_PASSWORD:?}@database/mlflow
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?}
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["tracking:/work"] # artifacts and users
    depends_on:
      database: { condition: service_healthy }

  data:
    <<: *job
    build: { <<: *build, target: data }
    command: ["--dashboard-host=0.0.0.0"]
    ports: ["127.0.0.1:8265:8265"]

  # docker compose run training --data s3://proteins/NAME --task go-mf
  training:
    <<: *job
    build: { <<: *build, target: training }
    profiles: [training]

  # MODEL=/work/work/models/NAME-go-mf docker compose up prediction
  prediction:
    build: { <<: *build, target: prediction }
    command: ["--model", "${MODEL:-/work/model}"]
    environment:
      PROTFAD_TOKEN: ${PROTFAD_TOKEN:?run infra/compose/make-secrets}
      HF_HOME: /work/models-cache
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["work:/work"]
    profiles: [prediction]

volumes: { s3: {}, database: {}, tracking: {}, work: {} }
