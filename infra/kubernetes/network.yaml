# Ray asks for a token, but the ranks of a training job trust whoever reaches them. So only these pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: protfad-training
spec:
  podSelector: &ranks
    matchLabels: { app: protfad-training }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ranks
