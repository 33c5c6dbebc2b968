# Two instances on a Redis of your own. docs/deploying.md says how to make the image and the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: upperhand
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: upperhand }
  template:
    metadata:
      labels: { app.kubernetes.io/name: upperhand }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add UPPERHAND_* variables
      terminationGracePeriodSeconds: 30 # the pause below, then 20 s for started requests
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: upperhand }
      containers:
        - name: upperhand
          image: upperhand # replace with where you pushed it
          command: [upperhand, serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
          envFrom:
            - secretRef: { name: upperhand }
          ports:
            - { name: http, containerPort: 8000 }
          # /healthz, not /readyz: while Redis is down, an instance still answers with fallbacks.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          lifecycle:
            preStop: # callers go on arriving until every balancer has dropped the pod
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: upperhand
spec:
  selector: { app.kubernetes.io/name: upperhand }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: upperhand
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: upperhand }
