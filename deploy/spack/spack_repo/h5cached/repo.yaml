repo:
  namespace: h5cached
  api: v2.0
