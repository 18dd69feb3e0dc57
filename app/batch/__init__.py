"""`analyze` and `compare` on one recording or many: on all cores or a cluster, past bad ones, and resuming."""
