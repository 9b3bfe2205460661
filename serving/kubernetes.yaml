apiVersion: apps/v1
kind: Deployment
metadata:
  name: poi
spec:
  selector:
    matchLabels: {app: poi}
  template:
    metadata:
      labels: {app: poi}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /metrics
    spec:
      securityContext:
        runAsNonRoot: true
      containers:
        - name: server
          image: poi:1  # Replace this with the name that you pushed the Dockerfile's image under.
          args: [--tensorflow_intra_op_parallelism=2, --tensorflow_inter_op_parallelism=2]
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          # Metadata is given only once a version is loaded and warm.
          startupProbe:
            httpGet: {path: /v1/models/poi/metadata, port: rest}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v1/models/poi/metadata, port: rest}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: grpc}
---
apiVersion: v1
kind: Service
metadata:
  name: poi
spec:
  selector: {app: poi}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: grpc}
    - {name: rest, port: 8501, targetPort: rest}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: poi
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: poi}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
