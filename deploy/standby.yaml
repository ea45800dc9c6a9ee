# Two heads that elect their leader, and workers that follow it. See docs/standby.md.
# Kubernetes's API server has accepted these objects, but they have NOT been run on a cluster.
#
# It needs a Redis at redis:6379, the image of the Dockerfile, and a token:
#   kubectl create secret generic ray-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata:
  name: ray-head
spec:
  selector: {app: ray-head} # Only the leader is ready.
  ports:
    - {name: gcs-server, port: 6379}
    - {name: dashboard, port: 8265}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ray-head
spec:
  replicas: 2
  serviceName: ray-head
  # A standby never becomes ready, so nothing may wait for that. To update, delete the standby's pod,
  # and then the leader's.
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: ray-head}
  template:
    metadata:
      labels: {app: ray-head}
    spec:
      securityContext: {runAsNonRoot: true}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: ray-head}
      containers:
        - name: ray-head
          image: lean-gcs:0.2.0
          # With --block, a head that has been replaced exits, and comes back as a standby.
          # The second gives the first a minute, so that it finds the session's name in Redis.
          command: [sh, -c]
          args:
            - |
              [ "$HOSTNAME" = ray-head-0 ] ||
                timeout 60 sh -c 'until gcs leader --address ray-head:6379; do sleep 1; done'
              exec ray start --head --block --num-cpus=0 --dashboard-host=0.0.0.0 \
                --node-ip-address="$POD_IP"
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: ray-token, key: token}
            - {name: RAY_ENABLE_GCS_LEADER_ELECTION, value: "1"}
            - {name: RAY_REDIS_ADDRESS, value: "redis:6379"}
            - {name: GCS_SERVER_MEMORY_BUDGET, value: 1Gi}
            - {name: GCS_SERVER_METRICS_HOST, value: 0.0.0.0}
            - {name: GCS_SERVER_METRICS_PORT, value: "9466"}
          ports:
            - {name: gcs-server, containerPort: 6379}
            - {name: dashboard, containerPort: 8265}
            - {name: metrics, containerPort: 9466}
          readinessProbe:
            httpGet: {path: /leader, port: metrics}
            periodSeconds: 1
            failureThreshold: 2
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 6Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ray-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: ray-worker}
  template:
    metadata:
      labels: {app: ray-worker}
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: ray-worker
          image: lean-gcs:0.2.0 # Or any image with the same Ray and Python.
          command: [ray, start, --block, "--address=ray-head:6379", --num-cpus=2]
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: ray-token, key: token}
            # A Service closes no connection, so a client must itself give up on a silent head.
            - {name: RAY_grpc_client_keepalive_timeout_ms, value: "10000"}
            # A lost machine's pod stays ready until Kubernetes gives up on its node.
            - {name: RAY_gcs_rpc_server_reconnect_timeout_s, value: "600"}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
