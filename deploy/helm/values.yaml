# Values for the apisix/apisix chart. docs/deploying.md has the steps. Kubernetes 1.29 or later.
image:
  tag: 3.18.0-debian
replicaCount: 2

podSecurityContext:
  fsGroup: 636                       # the user of both images; it owns the volumes below

apisix:
  luaModuleHook:
    enabled: true
    luaPath: /opt/system-one/?.lua
    hookPoint: system_one.hook
    configMapRef:
      name: system-one               # the chart insists on one; the files come from the image
      mounts: []
  pluginAttrs:
    system_one:
      socket: /run/system-one/runner.sock
  prometheus:
    enabled: true

extraVolumes:
  - {name: system-one-overlay, emptyDir: {}}
  - {name: system-one-socket, emptyDir: {}}
  - {name: system-one-scratch, emptyDir: {}}
extraVolumeMounts:
  - {name: system-one-overlay, mountPath: /opt/system-one, readOnly: true}
  - {name: system-one-socket, mountPath: /run/system-one}

extraInitContainers:
  # From the runner's own image, so that the two are always of one version.
  - name: system-one-overlay
    image: &image apisix-system-one:0.1.0   # build the Dockerfile, push it, and name it here
    command: [apisixctl, overlay, /opt/system-one]
    securityContext: &restricted
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: system-one-overlay, mountPath: /opt/system-one}

  # A sidecar: it starts before APISIX and stops after it.
  - name: system-one-runner
    image: *image
    restartPolicy: Always
    args: [--workers=2, --metrics-listen=0.0.0.0:9464]
    env:
      - name: SYSTEM_ONE_REDIS
        valueFrom:
          secretKeyRef: {name: system-one, key: redis-url}
    ports:
      - {name: runner-metrics, containerPort: 9464}
    # No readiness probe: without its runner, a pod still serves from the fallback.
    startupProbe:
      httpGet: {path: /healthz, port: 9464}
      periodSeconds: 1
      failureThreshold: 60
    livenessProbe:
      httpGet: {path: /healthz, port: 9464}
      periodSeconds: 5
      timeoutSeconds: 3
    resources:
      requests: {cpu: 500m, memory: 300Mi}
      limits: {memory: 1Gi}
    securityContext: *restricted
    volumeMounts:
      - {name: system-one-socket, mountPath: /run/system-one}
      - {name: system-one-scratch, mountPath: /var/cache/system-one, subPath: models}
      - {name: system-one-scratch, mountPath: /tmp, subPath: tmp}

# This Redis keeps nothing on disk: if it restarts, conversations are ranked afresh.
# To use your own, keep the ConfigMap, and put its URL in the Secret.
extraDeploy:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: system-one}
  - apiVersion: v1
    kind: Secret
    metadata: {name: system-one}
    stringData:
      redis-url: redis://system-one-redis:6379/0
  - apiVersion: v1
    kind: Service
    metadata: {name: system-one-redis}
    spec:
      selector: {app: system-one-redis}
      ports: [{port: 6379}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: system-one-redis}
    spec:
      selector:
        matchLabels: {app: system-one-redis}
      template:
        metadata:
          labels: {app: system-one-redis}
        spec:
          containers:
            - name: redis
              image: redis:7-alpine
              args: [--save, "", --maxmemory, 200mb, --maxmemory-policy, allkeys-lru]
              readinessProbe:
                tcpSocket: {port: 6379}
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 300Mi}
  # It has no password, so only APISIX's pods may reach it.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: system-one-redis}
    spec:
      podSelector:
        matchLabels: {app: system-one-redis}
      ingress:
        - from:
            - podSelector:
                matchLabels: {app.kubernetes.io/name: apisix}
