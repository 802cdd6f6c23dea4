# Before applying this, push the image, put your brokers below, and create the other two objects:
#   kubectl create configmap orders-handler --from-file handler.wasm
#   kubectl create secret generic orders-admin --from-literal token="$(openssl rand -hex 32)"
# A ConfigMap holds at most 1 MiB. For a Python or JavaScript handler, build an image with
# handler.Dockerfile, point `handler` at its file, and take orders-handler out of the volume below.
#
# The API listens only on each pod's loopback, and there is no Service. Any pod answers for the fleet:
#   kubectl exec deployment/orders -- penstock resume --by "$USER"
# Or, for `deploy` and the dashboard, from your own machine:
#   kubectl port-forward deployment/orders 9470 &
#   export PENSTOCK_ADMIN=127.0.0.1:9470
#   export PENSTOCK_TOKEN="$(kubectl get secret orders-admin --output 'jsonpath={.data.token}' | base64 --decode)"
#   penstock dashboard
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-config
data:
  penstock.toml: |
    [kafka]
    brokers = ["kafka:9092"]

    [host]
    id = "${POD_NAME}"
    guest_memory = "512MiB"
    compile_memory = "1GiB"

    [admin]
    probes = "0.0.0.0:9471"
    token = "${PENSTOCK_TOKEN}"

    # A new pod has an empty data folder. It gets the fleet's version and pause from Kafka.
    [fleet]
    name = "orders"
    earlier_tokens = ["${PENSTOCK_EARLIER_TOKEN:-}"]

    [processors.orders]
    topics = ["orders"]
    group = "orders"
    handler = "handler.wasm"
    dead_letter_topic = "orders.dlq"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      # Longer than host.shutdown_timeout, so that the last commit is made.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: penstock
          image: penstock
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: PENSTOCK_TOKEN
              valueFrom: {secretKeyRef: {name: orders-admin, key: token}}
            # The secret has this key only while the token is being replaced.
            - name: PENSTOCK_EARLIER_TOKEN
              valueFrom: {secretKeyRef: {name: orders-admin, key: earlier-token, optional: true}}
          ports:
            - {name: metrics, containerPort: 9471}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 15
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath, or a changed ConfigMap would not reach the pod.
            - {name: config, mountPath: /etc/penstock, readOnly: true}
            - {name: data, mountPath: /var/lib/penstock}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: orders-config}
              - configMap: {name: orders-handler}
        - name: data
          emptyDir: {}
