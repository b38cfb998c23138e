# One daemon on each node. It mounts no data: readers pass it their open files.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: h5cached
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: h5cached
  template:
    metadata:
      labels:
        app.kubernetes.io/name: h5cached
    spec:
      # Without it, the kernel hides readers' process ids, and the locks of writers in other pods.
      hostPID: true
      automountServiceAccountToken: false
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # Readers trust a daemon that is not root only if it owns the socket's folder.
        - name: own-folder
          image: h5cached:local
          command: [chown, "64055:64055", /run/h5cached]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - name: socket
              mountPath: /run/h5cached
      containers:
        - name: h5cached
          image: h5cached:local
          command: [h5cached, --shared, --memory, 1G, --max-files, "10000"]
          env:
            - name: XDG_CACHE_HOME
              value: /var/cache
          securityContext:
            # Give this id to no other pod, and to no account on the nodes.
            runAsUser: 64055
            runAsGroup: 64055
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 100m
              memory: 1280Mi
            limits:
              # Above --memory, since the kernel's own memory and the probes count too.
              memory: 1280Mi
          readinessProbe:
            exec:
              command: [h5cctl, ping]
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [h5cctl, ping]
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - name: socket
              mountPath: /run/h5cached
            - name: store
              mountPath: /var/cache
      volumes:
        - name: socket
          hostPath:
            path: /run/h5cached
            type: DirectoryOrCreate
        # It outlasts the container, but not the pod.
        - name: store
          emptyDir: {}
