# A pod that reads through its node's daemon. Put in your own image, command and data.
apiVersion: v1
kind: Pod
metadata:
  name: h5cached-reader
spec:
  restartPolicy: OnFailure
  automountServiceAccountToken: false
  containers:
    - name: reader
      image: h5cached:local
      command: [h5cctl, read, /data/scan0000.h5, channel0, ":3"]
      env:
        # Named, so that a missing daemon is an error, and does not start a private one.
        - name: H5C_SOCKET
          value: /run/h5cached/socket
      securityContext:
        # The daemon tells users apart by this id alone.
        runAsUser: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        # The folder and not the socket, which a restarted daemon makes anew.
        - name: socket
          mountPath: /run/h5cached
          readOnly: true
        - name: data
          mountPath: /data
          readOnly: true
  volumes:
    - name: socket
      hostPath:
        path: /run/h5cached
        type: Directory
    - name: data
      persistentVolumeClaim:
        claimName: hdf5-data
