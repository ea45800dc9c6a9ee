# What a cluster named lean-gcs needs in the namespace "default" to check tokens with Kubernetes.
# Give its pods `serviceAccountName: ray`. See docs/kubernetes-tokens.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ray
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ray-reviews-tokens
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: ray, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ray-user
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    resourceNames: [lean-gcs]
    verbs: ["ray:write", ray-user] # The second is for Ray 2.52 and 2.53.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ray-users
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ray-user}
subjects: # Add your users and operators here.
  - {kind: ServiceAccount, name: ray, namespace: default}
