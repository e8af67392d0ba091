repo:
  namespace: railmpi
