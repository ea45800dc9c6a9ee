# A KubeRay cluster whose head runs lean-gcs, with its store on a volume that outlives the pod.
# Build the Dockerfile, push it, and put its name in both `image` fields. See docs/adopting.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lean-gcs-store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: lean-gcs
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000 # Lets the image's user write to the volume.
        containers:
          - name: ray-head
            image: lean-gcs:0.2.0
            env:
              # Ray's name for a store on disk. With it, a new head pod resumes the old session.
              - name: RAY_gcs_storage
                value: rocksdb
              - name: RAY_gcs_storage_path
                value: /var/lib/lean-gcs
              # The rest of the pod's memory is for the dashboard, the raylet and the object store.
              - name: GCS_SERVER_MEMORY_BUDGET
                value: 1Gi
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: client, containerPort: 10001}
            resources:
              requests: {cpu: "2", memory: 6Gi}
              limits: {memory: 6Gi}
            volumeMounts:
              - name: store
                mountPath: /var/lib/lean-gcs
        volumes:
          - name: store
            persistentVolumeClaim:
              claimName: lean-gcs-store
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 10
      rayStartParams: {}
      template:
        spec:
          securityContext:
            runAsNonRoot: true
          containers:
            - name: ray-worker
              image: lean-gcs:0.2.0 # Or any image with the same Ray and Python.
              env:
                # By default a raylet exits after 60 s without a GCS: too soon for a new head pod.
                - name: RAY_gcs_rpc_server_reconnect_timeout_s
                  value: "600"
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
