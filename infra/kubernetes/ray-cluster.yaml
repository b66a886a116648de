# The data cluster, for the KubeRay operator. It needs the image `protfad/data` in your registry, a claim
# `protfad-inputs` that all nodes can read, and the secret `protfad` of docs/scale.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: protfad-data
spec:
  rayVersion: "2.61.0"
  # Without secretName, KubeRay (1.6 or later) would make a token of its own. It reads the key auth_token.
  authOptions: { mode: token, secretName: protfad }
  headGroupSpec:
    rayStartParams: { dashboard-host: 0.0.0.0, disable-usage-stats: "true", num-cpus: "0" }
    template:
      spec:
        containers:
          - &container
            name: ray
            image: protfad/data
            envFrom:
              - secretRef: { name: protfad }
            volumeMounts:
              - { name: inputs, mountPath: /inputs, readOnly: true }
            resources:
              limits: { cpu: "8", memory: 64Gi } # the driver runs here
        volumes: &volumes
          - name: inputs
            persistentVolumeClaim: { claimName: protfad-inputs }
  workerGroupSpecs:
    - groupName: gpus
      replicas: 4
      minReplicas: 0
      maxReplicas: 64
      rayStartParams: {}
      template:
        spec:
          containers:
            - <<: *container
              resources:
                limits: { cpu: "16", memory: 64Gi, nvidia.com/gpu: "1" }
          volumes: *volumes
