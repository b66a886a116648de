# Training on two nodes of eight GPUs. It needs the image `protfad/training` in your registry, a claim `protfad-work`
# for the model and its checkpoints, and the secret `protfad` of docs/scale.md. A pod that is lost is started again,
# and the run resumes.
apiVersion: v1
kind: Service
metadata:
  name: protfad-training
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: protfad-training }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: protfad-training
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 12
  template:
    metadata:
      labels: { app: protfad-training }
    spec:
      subdomain: protfad-training
      restartPolicy: Never
      terminationGracePeriodSeconds: 120 # for the last checkpoint
      securityContext: { fsGroup: 1000 }
      containers:
        - name: ranks
          image: protfad/training
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=gpu
            - --node-rank=$(NODE_RANK)
            - --master-addr=protfad-training-0.protfad-training
            - /opt/protfad/jobs/train.py
          args: [--data, "s3://proteins/data", --task, go-cc, --preset, paper, --set, train.batch=1024]
          env:
            - name: NODE_RANK
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
          envFrom:
            - secretRef: { name: protfad }
          resources:
            limits: { cpu: "96", memory: 256Gi, nvidia.com/gpu: "8" }
          volumeMounts:
            - { name: work, mountPath: /work }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: protfad-work }
        - name: shared-memory
          emptyDir: { medium: Memory }
